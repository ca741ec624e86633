sources:
  - name: xfer
    tables:
      - name: evaluations
        config:
          meta:
            external_location: "read_parquet('evaluations.parquet')"
