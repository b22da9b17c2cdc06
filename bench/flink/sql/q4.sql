SET 'table.exec.mini-batch.enabled' = 'false';
SET 'table.optimizer.agg-phase-strategy' = 'ONE_PHASE';
CREATE TABLE sink (category BIGINT, auctions BIGINT, `sum` BIGINT, PRIMARY KEY (category) NOT ENFORCED) WITH (${TABLE});
INSERT INTO sink SELECT category, COUNT(*), SUM(highest)
  FROM (SELECT category, MAX(price) highest FROM valid_bids GROUP BY auction, category) GROUP BY category;
