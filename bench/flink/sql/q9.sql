SET 'table.exec.mini-batch.enabled' = 'false';
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, PRIMARY KEY (auction) NOT ENFORCED) WITH (${TABLE});
INSERT INTO sink SELECT auction, bidder, price
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, `time`, bidder) place FROM valid_bids) WHERE place = 1;
