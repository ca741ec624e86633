xfer:
  target: local
  outputs:
    local:
      type: duckdb
      path: ":memory:"
      config_options:
        autoinstall_known_extensions: false
