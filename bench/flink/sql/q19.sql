CREATE TABLE sink (auction BIGINT, place BIGINT, price BIGINT, PRIMARY KEY (auction, place) NOT ENFORCED) WITH (${TABLE});
INSERT INTO sink SELECT auction, place, price
  FROM (SELECT auction, price, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) place FROM bids) WHERE place <= 10;
