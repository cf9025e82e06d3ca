SET preserve_insertion_order = false;
COPY (SELECT max(COLUMNS(*)) FROM '${DATA}') TO 'result.txt' (HEADER false);
