-- Describes a file's columns and rows, whatever the order of the rows.
COPY (SELECT count(*), sum(hash(t::VARCHAR)), any_value(typeof(t)) FROM '${DATA}' t) TO 'result.txt' (HEADER false);
