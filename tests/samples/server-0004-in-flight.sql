BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	instructions TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	edition TEXT NOT NULL, 
	consent TEXT NOT NULL, 
	seeding_since DOUBLE, 
	charged_at DOUBLE, 
	seeded_at DOUBLE, 
	selection TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(owner) REFERENCES users (name) ON DELETE CASCADE
);
INSERT INTO "agents" VALUES('default','admin','default','',1.79855930008416128157e+09,'26d0f184cf520e5a','756c77a0df2db87a',NULL,NULL,NULL,NULL);
CREATE TABLE autofixes (
	thread TEXT NOT NULL, 
	is_on BOOLEAN NOT NULL, 
	switch TEXT NOT NULL, 
	PRIMARY KEY (thread), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
CREATE TABLE channel_inbox (
	session TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	event TEXT NOT NULL, 
	PRIMARY KEY (session, position), 
	FOREIGN KEY(session) REFERENCES channel_sessions (id) ON DELETE CASCADE
);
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
CREATE TABLE charges (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job TEXT NOT NULL, 
	account TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	day TEXT NOT NULL, 
	is_turn BOOLEAN NOT NULL, 
	is_strangers BOOLEAN NOT NULL, 
	is_priced BOOLEAN NOT NULL, 
	usd DOUBLE NOT NULL
);
INSERT INTO "charges" VALUES(1,'octo/shop#2:comment:1005','main','octo/shop','2026-12-29',1,0,1,0.0041675);
INSERT INTO "charges" VALUES(2,'octo/shop#3:comment:1007','main','octo/shop','2026-12-29',1,0,1,0.1772225);
INSERT INTO "charges" VALUES(3,'octo/shop#4:comment:1011','main','octo/shop','2026-12-29',1,0,1,4.18000000000000055538e-03);
INSERT INTO "charges" VALUES(4,'octo/shop#1:comment:1003','main','octo/shop','2026-12-29',0,0,1,4.07000000000000070055e-03);
INSERT INTO "charges" VALUES(5,'octo/shop#1:comment:1003','main','octo/shop','2026-12-29',0,0,1,3.61000000000000036137e-03);
INSERT INTO "charges" VALUES(6,'octo/shop#1:comment:1003','main','octo/shop','2026-12-29',0,0,1,3.69250000000000046934e-03);
INSERT INTO "charges" VALUES(7,'octo/shop#1:comment:1003','main','octo/shop','2026-12-29',0,0,1,0.001948);
INSERT INTO "charges" VALUES(8,'octo/shop#1:comment:1003','main','octo/shop','2026-12-29',0,0,1,4.04500000000000085181e-03);
INSERT INTO "charges" VALUES(9,'octo/shop#4:comment:1011','main','octo/shop','2026-12-29',1,0,1,4.70600000000000054725e-04);
INSERT INTO "charges" VALUES(10,'octo/shop#4:comment:1011','main','octo/shop','2026-12-29',1,0,1,4.65900000000000048903e-04);
CREATE TABLE chat_entries (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	agent TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	FOREIGN KEY(agent) REFERENCES agents (id) ON DELETE CASCADE
);
CREATE TABLE connections (
	user TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	PRIMARY KEY (user), 
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
CREATE TABLE credentials (
	hash TEXT NOT NULL, 
	id TEXT NOT NULL, 
	user TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE, 
	PRIMARY KEY (hash), 
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
INSERT INTO "credentials" VALUES('9f87817b79171f8356a9c415a950394a7df7408d1f9ff8a9c338cedfccaa1875','fac1862ff207','admin','link','',1.79855930008251547816e+09,1.79864570008251547809e+09);
CREATE TABLE feed_events (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	event TEXT NOT NULL
);
CREATE TABLE feed_hints (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	expects TEXT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	tries INTEGER NOT NULL
);
CREATE TABLE feed_repositories (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	position TEXT NOT NULL, 
	PRIMARY KEY (host, repository)
);
INSERT INTO "feed_repositories" VALUES('http://127.0.0.1:41939','octo/shop','{"floor": 1798559300.0, "at": 1798559300.0, "recent": []}');
CREATE TABLE feed_threads (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, changed_at DOUBLE, 
	PRIMARY KEY (host, repository, number)
);
INSERT INTO "feed_threads" VALUES('http://127.0.0.1:41939','octo/shop',2,1,'{"pull": {"ref": {"repository": "octo/shop", "number": 2}, "url": "http://127.0.0.1:41939/octo/shop/issues/2", "title": "Simplify", "body": "", "author": "writer", "is_draft": false, "is_open": true, "base_branch": "", "base_sha": "", "head_sha": "", "head_repository": null, "head_branch": "", "labels": [], "conflicts": null, "is_merged": false, "created_at": 1798555695.0, "updated_at": 1798559301.0, "closed_at": 0, "head_default_branch": "", "maintainer_can_modify": false}, "since": 1798559300.0, "author_is_writer": true, "seen": ["comment:1005", "opened"], "heads": {}, "pending_heads": [], "checks": {}, "resolved": [], "conflict": null, "talk": {"comment": 1}, "unnamed_changes": 0}',1.79855930146899366381e+09);
INSERT INTO "feed_threads" VALUES('http://127.0.0.1:41939','octo/shop',1,1,'{"pull": {"ref": {"repository": "octo/shop", "number": 1}, "url": "http://127.0.0.1:41939/octo/shop/pull/1", "title": "Simplify", "body": "", "author": "writer", "is_draft": false, "is_open": true, "base_branch": "main", "base_sha": "cf06fda0df2b81884138e3d3e07c5ff8c8b70ad0", "head_sha": "d7251963daeef6c723e798a4c11128e170f68774", "head_repository": "octo/shop", "head_branch": "topic", "labels": [], "conflicts": false, "is_merged": false, "created_at": 1798555695.0, "updated_at": 1798559301.0, "closed_at": 0, "head_default_branch": "main", "maintainer_can_modify": true}, "since": 1798559300.0, "author_is_writer": true, "seen": ["comment:1003", "opened"], "heads": {}, "pending_heads": [], "checks": {}, "resolved": [], "conflict": null, "talk": {"comment": 1}, "unnamed_changes": 0}',1.79855930150701403616e+09);
INSERT INTO "feed_threads" VALUES('http://127.0.0.1:41939','octo/shop',3,1,'{"pull": {"ref": {"repository": "octo/shop", "number": 3}, "url": "http://127.0.0.1:41939/octo/shop/issues/3", "title": "Simplify", "body": "", "author": "writer", "is_draft": false, "is_open": true, "base_branch": "", "base_sha": "", "head_sha": "", "head_repository": null, "head_branch": "", "labels": [], "conflicts": null, "is_merged": false, "created_at": 1798555695.0, "updated_at": 1798559301.0, "closed_at": 0, "head_default_branch": "", "maintainer_can_modify": false}, "since": 1798559300.0, "author_is_writer": true, "seen": ["comment:1007", "comment:1009", "opened"], "heads": {}, "pending_heads": [], "checks": {}, "resolved": [], "conflict": null, "talk": {"comment": 2}, "unnamed_changes": 0}',1.79855930151300883292e+09);
INSERT INTO "feed_threads" VALUES('http://127.0.0.1:41939','octo/shop',4,1,'{"pull": {"ref": {"repository": "octo/shop", "number": 4}, "url": "http://127.0.0.1:41939/octo/shop/issues/4", "title": "Simplify", "body": "", "author": "writer", "is_draft": false, "is_open": true, "base_branch": "", "base_sha": "", "head_sha": "", "head_repository": null, "head_branch": "", "labels": [], "conflicts": null, "is_merged": false, "created_at": 1798555695.0, "updated_at": 1798559301.0, "closed_at": 0, "head_default_branch": "", "maintainer_can_modify": false}, "since": 1798559300.0, "author_is_writer": true, "seen": ["comment:1011", "opened"], "heads": {}, "pending_heads": [], "checks": {}, "resolved": [], "conflict": null, "talk": {"comment": 1}, "unnamed_changes": 0}',1.79855930154998302464e+09);
CREATE TABLE findings (
	thread TEXT NOT NULL, 
	id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (thread, id), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
CREATE TABLE jobs (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT NOT NULL, 
	thread TEXT NOT NULL, 
	account TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	request TEXT NOT NULL, 
	asker TEXT NOT NULL, 
	counts_for_stranger BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	is_stopped BOOLEAN NOT NULL, 
	starts INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT uq_jobs_id UNIQUE (id), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
INSERT INTO "jobs" VALUES(1,'octo/shop#2:comment:1005','ff2f2812bb919bdc78a576c3','main','turn','{"kind": "turn", "ask": {"key": "octo/shop#2:comment:1005", "author": "writer", "is_writer": true, "text": "@helper first?", "time": 1798559301.0, "source": "comment:1005", "comment": 1005, "thread": null, "is_local": false, "is_private": false}, "argument": "", "is_asked_for": true}','writer',0,'running',0,1,1.79855930159727215762e+09);
INSERT INTO "jobs" VALUES(2,'octo/shop#1:comment:1003','881b8f1d4ee1bc3bb7904975','main','review','{"kind": "review", "ask": {"key": "octo/shop#1:comment:1003", "author": "writer", "is_writer": true, "text": "@helper review", "time": 1798559301.0, "source": "comment:1003", "comment": 1003, "thread": null, "is_local": false, "is_private": false}, "argument": "", "is_asked_for": true}','writer',0,'running',0,1,1.79855930164863109591e+09);
INSERT INTO "jobs" VALUES(3,'octo/shop#3:comment:1007','7a4195b75f4e3f71d4d82b8d','main','turn','{"kind": "turn", "ask": {"key": "octo/shop#3:comment:1007", "author": "writer", "is_writer": true, "text": "@helper second?", "time": 1798559301.0, "source": "comment:1007", "comment": 1007, "thread": null, "is_local": false, "is_private": false}, "argument": "", "is_asked_for": true}','writer',0,'running',0,1,1.79855930170143175125e+09);
INSERT INTO "jobs" VALUES(4,'octo/shop#3:comment:1009','7a4195b75f4e3f71d4d82b8d','main','help','{"kind": "help", "ask": {"key": "octo/shop#3:comment:1009", "author": "writer", "is_writer": true, "text": "@helper help", "time": 1798559301.0, "source": "comment:1009", "comment": 1009, "thread": null, "is_local": false, "is_private": false}, "argument": "", "is_asked_for": true}','writer',0,'queued',0,0,1.79855930172856616974e+09);
INSERT INTO "jobs" VALUES(5,'octo/shop#4:comment:1011','c7c5b6ead5e063d62846314b','main','turn','{"kind": "turn", "ask": {"key": "octo/shop#4:comment:1011", "author": "writer", "is_writer": true, "text": "@helper add a file", "time": 1798559301.0, "source": "comment:1011", "comment": 1011, "thread": null, "is_local": false, "is_private": false}, "argument": "", "is_asked_for": true}','writer',0,'running',0,1,1.79855930181247186663e+09);
CREATE TABLE memories (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	source TEXT NOT NULL, 
	tier TEXT NOT NULL, 
	memory TEXT NOT NULL, 
	embedding BLOB, 
	FOREIGN KEY(agent) REFERENCES agents (id) ON DELETE CASCADE
);
CREATE TABLE options (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "options" VALUES('url','http://127.0.0.1:34631');
CREATE TABLE pullwright_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT pullwright_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "pullwright_version" VALUES('0004');
CREATE TABLE relay_hooks (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	hook BIGINT, 
	asked_at DOUBLE NOT NULL, 
	PRIMARY KEY (host, repository)
);
CREATE TABLE rules (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	id TEXT NOT NULL, 
	rule TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (host, repository, id)
);
CREATE TABLE thread_entries (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	thread TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	CONSTRAINT uq_thread_entries_key UNIQUE (thread, "key"), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
INSERT INTO "thread_entries" VALUES(1,'ff2f2812bb919bdc78a576c3','opened','{"key": "opened", "role": "message", "text": "Title: Simplify\n\n", "author": "writer", "is_writer": true, "detail": "", "time": 1798555695.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(2,'ff2f2812bb919bdc78a576c3','comment:1005','{"key": "comment:1005", "role": "message", "text": "@helper first?", "author": "writer", "is_writer": true, "detail": "", "time": 1798559301.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(3,'7a4195b75f4e3f71d4d82b8d','opened','{"key": "opened", "role": "message", "text": "Title: Simplify\n\n", "author": "writer", "is_writer": true, "detail": "", "time": 1798555695.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(4,'7a4195b75f4e3f71d4d82b8d','comment:1007','{"key": "comment:1007", "role": "message", "text": "@helper second?", "author": "writer", "is_writer": true, "detail": "", "time": 1798559301.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(5,'c7c5b6ead5e063d62846314b','opened','{"key": "opened", "role": "message", "text": "Title: Simplify\n\n", "author": "writer", "is_writer": true, "detail": "", "time": 1798555695.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(6,'c7c5b6ead5e063d62846314b','comment:1011','{"key": "comment:1011", "role": "message", "text": "@helper add a file", "author": "writer", "is_writer": true, "detail": "", "time": 1798559301.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(7,'c7c5b6ead5e063d62846314b','tool:0f604de6db0337a9','{"key": "tool:0f604de6db0337a9", "role": "tool", "text": "write_file {\"path\": \"new.txt\", \"content\": \"x = 1\\n\"}", "author": "", "is_writer": true, "detail": "Wrote new.txt.", "time": 1798559303.4427476, "facts": {}}');
INSERT INTO "thread_entries" VALUES(8,'c7c5b6ead5e063d62846314b','tool:5c78322f99cdadd9','{"key": "tool:5c78322f99cdadd9", "role": "tool", "text": "deliver_fix {\"title\": \"Add a file\", \"body\": \"More.\"}", "author": "", "is_writer": true, "detail": "Accepted, but it could not be tested: `tests.enabled` is false. Now reply, and claim no test result.", "time": 1798559303.5428596, "facts": {}}');
CREATE TABLE threads (
	id TEXT NOT NULL, 
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	url TEXT NOT NULL, 
	title TEXT NOT NULL, 
	is_waiting BOOLEAN NOT NULL, 
	updated_at DOUBLE NOT NULL, is_archived BOOLEAN DEFAULT 0 NOT NULL, is_closed BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "threads" VALUES('ff2f2812bb919bdc78a576c3','http://127.0.0.1:41939','octo/shop',2,'http://127.0.0.1:41939/octo/shop/issues/2','Simplify',0,1.79855930189777183528e+09,0,0);
INSERT INTO "threads" VALUES('881b8f1d4ee1bc3bb7904975','http://127.0.0.1:41939','octo/shop',1,'http://127.0.0.1:41939/octo/shop/pull/1','Simplify',0,1.79855930190606570244e+09,0,0);
INSERT INTO "threads" VALUES('7a4195b75f4e3f71d4d82b8d','http://127.0.0.1:41939','octo/shop',3,'http://127.0.0.1:41939/octo/shop/issues/3','Simplify',0,1.79855930195514416691e+09,0,0);
INSERT INTO "threads" VALUES('c7c5b6ead5e063d62846314b','http://127.0.0.1:41939','octo/shop',4,'http://127.0.0.1:41939/octo/shop/issues/4','Simplify',0,1.79855930197877264022e+09,0,0);
CREATE TABLE users (
	name TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('admin',1798559300.07467);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	beat_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('host-6f67b371',1.79855930416899919511e+09);
CREATE INDEX ix_feed_hints_due_at ON feed_hints (due_at);
CREATE INDEX ix_threads_updated_at ON threads (updated_at);
CREATE INDEX ix_jobs_thread ON jobs (thread);
CREATE INDEX ix_jobs_created_at ON jobs (created_at);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE INDEX ix_charges_day ON charges (day);
CREATE INDEX ix_charges_job ON charges (job);
CREATE INDEX ix_memories_agent ON memories (agent);
CREATE INDEX ix_memories_id ON memories (id);
CREATE INDEX ix_chat_entries_agent ON chat_entries (agent);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('feed_hints',5);
INSERT INTO "sqlite_sequence" VALUES('feed_events',5);
INSERT INTO "sqlite_sequence" VALUES('jobs',5);
INSERT INTO "sqlite_sequence" VALUES('thread_entries',8);
INSERT INTO "sqlite_sequence" VALUES('charges',10);
COMMIT;
