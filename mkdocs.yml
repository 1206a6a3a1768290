site_name: recbench
site_description: How much of an LLM recommender's score is benchmark leakage?
site_dir: build/manual
use_directory_urls: false # The built pages then open without a server.

theme:
  name: material
  font: false # Fetch nothing from the network.
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: public # A module's `__all__`, and a class's members without an underscore.
            inherited_members: true
            show_root_toc_entry: false
            show_source: false
            show_symbol_type_heading: true
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            merge_init_into_class: true

nav:
  - Overview: index.md
  - tutorial.md
  - Guides:
      - guides/running.md
      - guides/data.md
      - guides/leaks.md
      - guides/wording.md
      - guides/mitigations.md
      - guides/sweeps.md
      - guides/results.md
      - guides/reports.md
      - guides/papers.md
      - guides/outputs.md
      - guides/mlflow.md
      - guides/audit.md
      - guides/screening.md
      - guides/endpoints.md
      - guides/outside-models.md
      - guides/hardware.md
      - guides/costs.md
      - guides/cluster.md
  - Plugins:
      - plugins/basics.md
      - plugins/models.md
      - plugins/generative.md
      - plugins/measures.md
      - plugins/data-and-leaks.md
  - Concepts:
      - concepts/glossary.md
      - concepts/method.md
      - concepts/models.md
      - concepts/statistics.md
      - concepts/audit.md
      - concepts/screening.md
      - concepts/departures.md
      - concepts/architecture.md
  - Results:
      - concepts/findings.md
      - concepts/quick-preset.md
      - concepts/baselines.md
      - concepts/performance.md
  - API reference:
      - reference/recbench.md
      - reference/data.md
      - reference/leakage.md
      - reference/llm.md
      - reference/classic.md
      - reference/training.md
      - reference/metrics.md
      - reference/testing.md
