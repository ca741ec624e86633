# Loads the study files named in XFER_STUDIES.
load_from:
  - python_module:
      module_name: xfer_assets.definitions
      location_name: xfer
