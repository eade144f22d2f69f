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
INSERT INTO "agents" VALUES('default','admin','default','Be terse.',1.79822252085113215448e+09,'7e04562893188737','cb5212ff050e1dc9',NULL,1.0,1.0,'{"profile": true, "repos": ["sam/kite"], "readmes": []}');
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
CREATE TABLE chat_entries (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	agent TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	FOREIGN KEY(agent) REFERENCES agents (id) ON DELETE CASCADE
);
INSERT INTO "chat_entries" VALUES(1,'default','{"key": "", "role": "message", "text": "Hello", "author": "admin", "is_writer": true, "detail": "", "time": 1.0, "facts": {}}');
CREATE TABLE connections (
	user TEXT NOT NULL, 
	connection TEXT NOT NULL, 
	PRIMARY KEY (user), 
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
INSERT INTO "connections" VALUES('admin','{"username": "sam", "method": "token", "scopes": ["read:user"], "connected_at": 1.0, "sealed_token": "muPq6TjosZJptKyIIL0SHK08mIjXKOyCS3I0CWK8Duwc+Jc="}');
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
CREATE TABLE feed_threads (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, changed_at DOUBLE, 
	PRIMARY KEY (host, repository, number)
);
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
INSERT INTO "memories" VALUES(1,'3d32e606f57e4dd3','default','github_seed','working','{"id": "3d32e606f57e4dd3", "text": "The owner flies kites.", "type": "reference", "tags": ["github", "github_seed"], "salience": 0.7, "tier": "working", "context": {"source": "github_seed", "handle": "sam", "seeded_at": "1970-01-01T00:00:01Z", "selection": {"profile": true, "repos": ["sam/kite"], "readmes": []}, "rank": 0}, "created_at": 1.0}',NULL);
CREATE TABLE options (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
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
INSERT INTO "rules" VALUES('https://github.com','octo/shop','3b8a1e11','{"text": "Prices are in cents.", "author": "writer", "url": "https://github.com/octo/shop/issues/1#issuecomment-1", "proposed_in": null}',1.798222520947271347e+09);
INSERT INTO "rules" VALUES('https://github.com','octo/shop','13c21a3f:7','{"text": "Skip carts.", "author": "writer", "url": "", "proposed_in": 7}',1.79822252094882631305e+09);
CREATE TABLE thread_entries (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	thread TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	CONSTRAINT uq_thread_entries_key UNIQUE (thread, "key"), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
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
CREATE TABLE users (
	name TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('admin',1.79822252084228754046e+09);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	beat_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX ix_feed_hints_due_at ON feed_hints (due_at);
CREATE INDEX ix_threads_updated_at ON threads (updated_at);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE INDEX ix_jobs_created_at ON jobs (created_at);
CREATE INDEX ix_jobs_thread ON jobs (thread);
CREATE INDEX ix_charges_day ON charges (day);
CREATE INDEX ix_charges_job ON charges (job);
CREATE INDEX ix_memories_id ON memories (id);
CREATE INDEX ix_memories_agent ON memories (agent);
CREATE INDEX ix_chat_entries_agent ON chat_entries (agent);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('memories',1);
INSERT INTO "sqlite_sequence" VALUES('chat_entries',1);
COMMIT;
