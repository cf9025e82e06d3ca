SET parquet_metadata_cache = true;
${VIEWS}
.mode csv
.read '${DATA}'
