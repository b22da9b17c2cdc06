CREATE TABLE sink (auction BIGINT, seller BIGINT, state STRING) WITH (${STREAM});
INSERT INTO sink SELECT a.id, p.id, p.state FROM auctions a JOIN people p ON a.seller = p.id
  WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
