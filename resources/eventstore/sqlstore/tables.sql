CREATE TABLE lull_format (version integer NOT NULL);
INSERT INTO lull_format VALUES (1);

-- One row for each command: its events, or its rejection. Rows are never changed.
CREATE TABLE lull_records (
  position   {serial},
  seq        bigint NOT NULL,
  kind       {bytes} NOT NULL,
  key        {bytes} NOT NULL,
  request_id {bytes} NOT NULL,
  body       {bytes} NOT NULL
);
CREATE UNIQUE INDEX lull_records_by_stream ON lull_records (kind, key, seq);
CREATE UNIQUE INDEX lull_records_by_request ON lull_records (request_id, kind, key);

CREATE TABLE lull_snapshots (
  kind {bytes} NOT NULL,
  key  {bytes} NOT NULL,
  seq  bigint NOT NULL,
  body {bytes} NOT NULL,
  PRIMARY KEY (kind, key)
);

CREATE TABLE lull_subscriptions (
  name       text NOT NULL PRIMARY KEY,
  owner      text,
  until_ms   bigint NOT NULL,
  checkpoint text NOT NULL
);

CREATE TABLE lull_timers (
  name   text NOT NULL,
  id     text NOT NULL,
  due_ms bigint NOT NULL,
  body   {bytes} NOT NULL,
  PRIMARY KEY (name, id)
);
CREATE INDEX lull_timers_by_due ON lull_timers (name, due_ms);

CREATE TABLE lull_dead_letters (
  id         {serial},
  time       text NOT NULL,
  attempts   bigint NOT NULL,
  kind       {bytes} NOT NULL,
  key        {bytes} NOT NULL,
  error      {bytes} NOT NULL,
  message_id {bytes} NOT NULL,
  source     {bytes} NOT NULL,
  printed    {bytes} NOT NULL,
  headers    text NOT NULL, -- JSON: [name, value] pairs in base64, then for a record [null, intake, sent]
  payload    {bytes}
);
