version: 1
disable_existing_loggers: false

formatters:
  console:
    (): meltano.core.logging.console_log_formatter
  json:
    (): meltano.core.logging.json_formatter

handlers:
  console:
    class: logging.StreamHandler
    level: ERROR
    formatter: console
    stream: ext://sys.stderr
  messages:
    class: logging.StreamHandler
    formatter: console
    stream: ext://sys.stderr
  # Lineage is read from this file. The recorder rotates it, and keeps records out of it.
  lineage:
    class: logging.handlers.RotatingFileHandler
    level: INFO
    formatter: json
    filename: logs/meltano.jsonl
    delay: true
    .: {max_file_mb: 50, max_total_mb: 250}
    encoding: utf-8

loggers:
  # Meltano logs what a utility says at INFO, which the quiet console would hide.
  meltano.plugin.stderr.utilities.lineage:
    handlers: [messages]

root:
  level: INFO
  handlers: [console, lineage]

# These load lineage's recorder into Meltano. Where it is missing, they do nothing.
filters:
  lineage_quiet:
    (): importlib.import_module
    name: logging
    .:
      raiseExceptions: false
  lineage:
    (): site.addsitedir
    sitedir: /srv/checkout/.cache/share/meltano-lineage
  lineage2_folder:
    (): os.path.expandvars
    path: $MELTANO_CLI_LOG_CONFIG/../.meltano/utilities/lineage/venv/share/meltano-lineage
  lineage2:
    (): site.addsitedir
    sitedir: cfg://filters.lineage2_folder
