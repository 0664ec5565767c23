load_from:
  - python_module:
      module_name: rungwise.pipelines.definitions
      location_name: rungwise
