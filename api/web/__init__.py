"""What every adapter on the HTTP port shares: reading a body, and writing an answer or an error."""
