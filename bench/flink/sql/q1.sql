CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, `time` BIGINT) WITH (${STREAM});
INSERT INTO sink SELECT auction, bidder, price * 908 / 1000, `time` FROM bids;
