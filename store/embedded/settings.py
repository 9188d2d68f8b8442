"""The server's settings. They go on its command line, so each release's apply to old clusters too."""

SETTINGS = {
    "listen_addresses": "",
    "unix_socket_permissions": "0700",
    "fsync": "on",
    "synchronous_commit": "on",
    "timezone": "UTC",
    "log_timezone": "UTC",
    "max_connections": "250",
    "shared_buffers": "512MB",
    "max_wal_size": "4GB",
    "maintenance_work_mem": "256MB",
    "default_toast_compression": "lz4",
    "jit": "off",
    # A container's /dev/shm holds 64 MB, less than a parallel index build asks for.
    "dynamic_shared_memory_type": "mmap",
    # Users' text can be redacted from the ledger, so none may reach the server's log. Errors and
    # warnings quote values; at this level they go to the client only.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_min_duration_statement": "-1",
    "log_parameter_max_length": "0",
    "log_checkpoints": "off",
    "log_autovacuum_min_duration": "-1",
}
