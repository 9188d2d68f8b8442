"""`decisis init`: what each host needs in a repository, and how that is merged into its files."""
