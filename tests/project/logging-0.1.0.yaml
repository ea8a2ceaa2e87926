version: 1
disable_existing_loggers: false

formatters:
  console:
    (): meltano.core.logging.console_log_formatter
  lineage:
    (): meltano.core.logging.json_formatter

handlers:
  console:
    class: logging.StreamHandler
    level: INFO
    formatter: console
    stream: ext://sys.stderr
  # Lineage is read from this file, at the level INFO. Rotate it with a tool such as logrotate.
  lineage:
    class: logging.handlers.WatchedFileHandler
    level: INFO
    formatter: lineage
    filename: logs/meltano.jsonl
    encoding: utf-8

# At DEBUG, Meltano would copy every record into the file, whatever the handler's level.
root:
  level: INFO
  handlers: [console, lineage]

# These keep the console as quiet as it is without this file.
loggers:
  meltano.core.logging.utils: {handlers: [lineage], propagate: false}
  alembic: {level: WARNING}
  asyncio: {level: INFO}
  azure.core.pipeline.policies.http_logging_policy: {level: WARNING}
  smart_open: {level: WARNING}
  snowplow_tracker.emitters: {level: ERROR}
  urllib3: {level: ERROR}
