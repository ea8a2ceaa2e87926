"""Words that stand where a column does and are none: system columns, and calls with no brackets."""

from __future__ import annotations

_EVERYWHERE = (
    "current_catalog current_date current_path current_role current_schema current_time "
    "current_timestamp current_user default level localtime localtimestamp rownum session_user "
    "sysdate systimestamp system_user _file_name _partitiondate _partitiontime _table_suffix"
)
_CALLS = {
    "postgres tsql fabric": "user",
    "redshift": "user current_user_id current_aws_account current_namespace",
    "mysql doris starrocks singlestore": "utc_date utc_time utc_timestamp",
    "oracle": "user uid dbtimezone sessiontimezone sqlcode sqlerrm",
    "exasol": "user current_session current_statement dbtimezone sessiontimezone",
    "teradata": "user date time",
    "bigquery": "current_datetime",
}
_SYSTEM_COLUMNS = {
    "postgres": "ctid xmin xmax cmin cmax tableoid",
    "redshift": "oid insertxid deletexid $path $size $spectrum_oid",
    "mysql doris starrocks singlestore": "_rowid",
    "oracle": "rowid ora_rowscn connect_by_isleaf "
    "connect_by_iscycle versions_starttime versions_endtime versions_startscn versions_endscn "
    "versions_xid versions_operation ora_invoking_user ora_invoking_userid",
    "exasol": "rowid connect_by_isleaf connect_by_iscycle",
    "sqlite": "rowid _rowid_",
    "duckdb": "rowid",
    "tsql fabric": "$action $identity $rowguid $node_id $edge_id $from_id $to_id",
    "teradata": "rowid",
    "snowflake": "metadata$action metadata$isupdate metadata$row_id metadata$filename "
    "metadata$file_row_number metadata$file_content_key metadata$file_last_modified "
    "metadata$start_scan_time",
    "bigquery": "_change_type _change_timestamp",
    "hive spark spark2 databricks": "input__file__name block__offset__inside__file row__id "
    "grouping__id _metadata",
    "presto trino athena": "$path $bucket $partition $file_size $file_modified_time $row_id",
    "clickhouse": "_part _part_index _part_offset _part_uuid _partition_id _partition_value "
    "_sample_factor _shard_num _table _database _block_number _block_offset _row_exists",
}


def pseudo_columns(dialect: str) -> frozenset[str]:
    """In lower case. A known column of the same name wins."""
    return _of(dialect, _SYSTEM_COLUMNS) | frozenset(_EVERYWHERE.split())


def bare_calls(dialect: str) -> frozenset[str]:
    """In lower case. In quotes, or after a table's name, each is a column."""
    return _of(dialect, _CALLS)


def _of(dialect: str, names: dict[str, str]) -> frozenset[str]:
    own = [words for dialects, words in names.items() if dialect in dialects.split()]
    return frozenset(" ".join(own).split())
