SET 'table.exec.mini-batch.enabled' = 'false';
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, seller BIGINT) WITH (${STREAM});
INSERT INTO sink SELECT b.auction, b.bidder, b.price, a.seller FROM bids b JOIN unique_auctions a ON b.auction = a.id WHERE a.category = 10;
