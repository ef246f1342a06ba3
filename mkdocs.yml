site_name: deadreckon
strict: true
use_directory_urls: false  # The built site then opens from a folder, without a server.
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network.
  navigation_depth: 2
extra_css: [manual.css]
hooks: [tools/manual.py]
markdown_extensions:
  - codehilite: {noclasses: true, guess_lang: false}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: index.md
  - Concepts and terms: concepts.md
  - Tutorials:
      - tutorials/fraud.md
      - tutorials/images.md
      - tutorials/texts.md
      - tutorials/regression.md
      - tutorials/language_model.md
      - tutorials/search.md
      - tutorials/forecasts.md
      - tutorials/multilabel.md
      - tutorials/masks.md
      - tutorials/anomalies.md
      - answers-tutorial.md
      - explain-tutorial.md
      - daily-job.md
  - Get a model's outputs:
      - collect.md
      - ask.md
  - Check it before release:
      - Stress: stress.md
      - Diff: diff.md
      - probe.md
      - compare.md
      - condense.md
  - Check it on new data:
      - Audit: audit.md
      - objective.md
      - estimation.md
      - labels.md
      - groups.md
      - monitor.md
  - Learn why it fails:
      - explain.md
      - attribute.md
  - Fix it:
      - adapt.md
      - robust-training.md
      - select.md
      - ensembles.md
      - steer.md
  - Act on it safely:
      - guard.md
      - conformal.md
      - serve.md
      - combine.md
      - production.md
      - speed.md
  - Kinds of model:
      - answers.md
      - forecasts.md
      - multilabel.md
      - masks.md
      - anomalies.md
      - embeddings.md
  - Reference:
      - inputs.md
      - guarantees.md
      - methods.md
      - api.md
      - migrating.md
      - changelog.md
  - Measured figures: measured/index.md
  - Development:
      - contributing.md
      - architecture.md
not_in_nav: |
  /measured/*.md
