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
  # Lineage is read from this file. It needs the level INFO.
  file:
    class: logging.handlers.WatchedFileHandler
    level: INFO
    formatter: json
    filename: logs/meltano.jsonl
    encoding: utf-8

loggers:
  # Meltano logs what a utility says at INFO, which the quiet console would hide.
  meltano.plugin.stderr.utilities.lineage:
    handlers: [messages]

root:
  level: INFO
  handlers: [console, file]
