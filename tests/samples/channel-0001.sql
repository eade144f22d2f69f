BEGIN TRANSACTION;
CREATE TABLE channel_inbox (
	session TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	event TEXT NOT NULL, 
	PRIMARY KEY (session, position), 
	FOREIGN KEY(session) REFERENCES channel_sessions (id) ON DELETE CASCADE
);
INSERT INTO "channel_inbox" VALUES('s',1,'{"ref": {"repository": "octo/shop", "number": 1}, "url": "https://github.com/octo/shop/pull/1", "item": {"key": "comment:1001", "kind": "comment", "time": 1798209490.0, "actor": "visitor", "body": "Nice \ud83c\udf89 #1.1.", "link": "https://github.com/octo/shop/pull/1#issuecomment-1001", "facts": {"id": "1001"}}, "by_writer": false, "recovered": false}');
CREATE TABLE channel_sessions (
	id TEXT NOT NULL, 
	is_named BOOLEAN NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	last INTEGER NOT NULL, 
	pushed INTEGER NOT NULL, 
	fetched INTEGER NOT NULL, 
	announced TEXT NOT NULL, 
	paused_until DOUBLE NOT NULL, 
	farewell TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "channel_sessions" VALUES('s',1,1798209505.0,1,0,0,'',0.0,NULL);
CREATE TABLE channel_subscriptions (
	session TEXT NOT NULL, 
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	since DOUBLE NOT NULL, 
	knows_of_polling BOOLEAN NOT NULL, 
	PRIMARY KEY (session, host, repository, number), 
	FOREIGN KEY(session) REFERENCES channel_sessions (id) ON DELETE CASCADE
);
INSERT INTO "channel_subscriptions" VALUES('s','https://github.com','octo/shop',1,1798209505.0,0);
CREATE TABLE feed_events (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	event TEXT NOT NULL
);
INSERT INTO "feed_events" VALUES(2,'https://github.com','octo/shop',1,'{"ref": {"repository": "octo/shop", "number": 1}, "url": "https://github.com/octo/shop/pull/1", "item": {"key": "conflict:1798209490-0", "kind": "conflict", "time": 1798209505.0, "actor": "", "body": "", "link": "", "facts": {"base": "main"}}, "by_writer": false, "recovered": false}');
CREATE TABLE feed_threads (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (host, repository, number)
);
INSERT INTO "feed_threads" VALUES('https://github.com','octo/shop',1,3,'{"pull": {"ref": {"repository": "octo/shop", "number": 1}, "url": "https://github.com/octo/shop/pull/1", "title": "Simplify", "body": "", "author": "writer", "is_draft": false, "is_open": true, "base_branch": "main", "base_sha": "0000000000000000000000000000000000000000", "head_sha": "356a192b7913b04c54574d18c28d46e6395428ab", "head_repository": "octo/shop", "head_branch": "topic", "labels": [], "conflicts": true, "is_merged": false, "created_at": 1798205890.0, "updated_at": 1798209490.0, "closed_at": 0}, "since": 1798209490.0, "author_is_writer": true, "seen": ["comment:1001"], "heads": {"356a192b7913b04c54574d18c28d46e6395428ab": 1798205890.0}, "pending_heads": [], "checks": {}, "resolved": [], "conflict": {"key": "conflict:1798209490-0", "kind": "conflict", "time": 1798209505.0, "actor": "", "body": "", "link": "", "facts": {"base": "main"}}, "talk": {"comment": 1}, "unnamed_changes": 1}');
CREATE TABLE pullwright_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT pullwright_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "pullwright_version" VALUES('0001');
CREATE TABLE relay_hooks (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	hook BIGINT, 
	asked_at DOUBLE NOT NULL, 
	PRIMARY KEY (host, repository)
);
INSERT INTO "relay_hooks" VALUES('https://github.com','octo/shop',7,1.0);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('feed_events',2);
COMMIT;
