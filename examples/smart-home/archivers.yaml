archivers:
  # Every change of every document, in a file for each day.
  - name: history
    file:
      dir: ${MQTTDB_DATA_DIR}/archive
      pattern: "history_%Y%m%d.jsonl"
      maxAge: 90d

  # The readings alone, for a spreadsheet.
  - name: climate
    source:
      topics: ["$db/doc/climate/+"]
    file:
      dir: ${MQTTDB_DATA_DIR}/archive
      format: csv
      timezone: Local
      dateFormat: yyyy-MM-dd HH:mm:ss
