BEGIN TRANSACTION;
CREATE TABLE autofixes (
	thread TEXT NOT NULL, 
	is_on BOOLEAN NOT NULL, 
	switch TEXT NOT NULL, 
	PRIMARY KEY (thread), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
INSERT INTO "autofixes" VALUES('21068d6c691b04e270576dce',1,'{"is_on": true, "by": "writer", "since": 1798215819.0, "turns": 1, "wants_now": false, "items": [], "handled": ["review_comment:1002"], "rerun": [], "rounds": 1, "settled": 1}');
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
INSERT INTO "charges" VALUES(1,'octo/shop#1:autofix:1','main','octo/shop','2026-12-25',1,0,1,0.005365);
INSERT INTO "charges" VALUES(2,'octo/shop#1:autofix:1','main','octo/shop','2026-12-25',1,0,1,0.0005679);
INSERT INTO "charges" VALUES(3,'octo/shop#1:autofix:1','main','octo/shop','2026-12-25',1,0,1,0.0006059);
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
INSERT INTO "credentials" VALUES('efb6250c6c302d68d5399af9cf0ca5fa7c44472e07de0f74610100b17237e793','bae4efa1a1c0','admin','link','',1.79821581881392312052e+09,1.79830221881392312045e+09);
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
INSERT INTO "feed_hints" VALUES(10,'https://github.com','octo/shop',1,'?',1.79821582410337615009e+09,0);
INSERT INTO "feed_hints" VALUES(11,'https://github.com','octo/shop',1,'comment:1028',1.79821582416384720803e+09,0);
INSERT INTO "feed_hints" VALUES(12,'https://github.com','octo/shop',1,'review_comment:1030',1.79821582418208074567e+09,0);
CREATE TABLE feed_repositories (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	position TEXT NOT NULL, 
	PRIMARY KEY (host, repository)
);
INSERT INTO "feed_repositories" VALUES('https://github.com','octo/shop','{"floor": 1798215819.0, "at": 1798215819.0, "recent": []}');
CREATE TABLE feed_threads (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	state TEXT NOT NULL, changed_at DOUBLE, 
	PRIMARY KEY (host, repository, number)
);
INSERT INTO "feed_threads" VALUES('https://github.com','octo/shop',1,4,'{"pull": {"ref": {"repository": "octo/shop", "number": 1}, "url": "https://github.com/octo/shop/pull/1", "title": "Simplify", "body": "", "author": "writer", "is_draft": false, "is_open": true, "base_branch": "main", "base_sha": "203a0b465fe0b1a1d1dd6518512b9b24d864d6bb", "head_sha": "ae128238be45947fb8aefdfb4605bd3a267242cb", "head_repository": "octo/shop", "head_branch": "topic", "labels": [], "conflicts": false, "is_merged": false, "created_at": 1798212216.0, "updated_at": 1798215823.0, "closed_at": 0, "head_default_branch": "main", "maintainer_can_modify": true}, "since": 1798215819.0, "author_is_writer": true, "seen": ["comment:1007", "comment:1010", "comment:1012", "comment:1016", "comment:1019", "comment:1023", "opened", "review:1001", "review:1003", "review_comment:1002", "review_comment:1004", "review_comment:1021"], "heads": {"ae128238be45947fb8aefdfb4605bd3a267242cb": 1798215819.0}, "pending_heads": [], "checks": {}, "resolved": [], "conflict": null, "talk": {"review_comment": 3, "comment": 6}, "unnamed_changes": 0}',1.7982158238950192928e+09);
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
INSERT INTO "jobs" VALUES(1,'octo/shop#1:comment:1007','21068d6c691b04e270576dce','main','autofix','{"kind": "autofix", "ask": {"key": "octo/shop#1:comment:1007", "author": "writer", "is_writer": true, "text": "@helper autofix on", "time": 1798215819.0, "source": "comment:1007", "comment": 1007, "thread": null, "is_local": false, "is_private": false}, "argument": "on", "is_asked_for": true}','writer',0,'done',0,1,1.79821581931271100044e+09);
INSERT INTO "jobs" VALUES(2,'octo/shop#1:comment:1012','21068d6c691b04e270576dce','main','autofix','{"kind": "autofix", "ask": {"key": "octo/shop#1:comment:1012", "author": "writer", "is_writer": true, "text": "@helper autofix now", "time": 1798215819.0, "source": "comment:1012", "comment": 1012, "thread": null, "is_local": false, "is_private": false}, "argument": "now", "is_asked_for": true}','writer',0,'done',0,1,1.7982158199421563148e+09);
INSERT INTO "jobs" VALUES(3,'octo/shop#1:autofix:1','21068d6c691b04e270576dce','main','round','{"kind": "round", "ask": {"key": "octo/shop#1:autofix:1", "author": "writer", "is_writer": true, "text": "", "time": 0, "source": "autofix:1", "comment": null, "thread": null, "is_local": true, "is_private": false}, "argument": "{\"number\": 1, \"items\": [{\"key\": \"review_comment:1002\", \"kind\": \"review_comment\", \"time\": 1798215816.0, \"actor\": \"writer\", \"body\": \"Add a Makefile\", \"link\": \"https://github.com/octo/shop/pull/1#discussion_r1002\", \"facts\": {\"path\": \"cart.py\", \"line\": \"1\", \"review\": \"1001\", \"id\": \"1002\"}}], \"rerun\": [], \"gives_up\": false}", "is_asked_for": false}','writer',0,'done',0,1,1.798215820124165535e+09);
INSERT INTO "jobs" VALUES(4,'octo/shop#1:comment:1023','21068d6c691b04e270576dce','main','approve','{"kind": "approve", "ask": {"key": "octo/shop#1:comment:1023", "author": "writer", "is_writer": true, "text": "@helper approve 68e59e491a1f", "time": 1798215823.0, "source": "comment:1023", "comment": 1023, "thread": null, "is_local": false, "is_private": false}, "argument": "68e59e491a1f", "is_asked_for": true}','writer',0,'running',0,1,1.79821582390714311602e+09);
CREATE TABLE options (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "options" VALUES('url','https://github.com');
CREATE TABLE pullwright_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT pullwright_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "pullwright_version" VALUES('0003');
CREATE TABLE relay_hooks (
	host TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	hook BIGINT, 
	asked_at DOUBLE NOT NULL, 
	PRIMARY KEY (host, repository)
);
CREATE TABLE thread_entries (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	thread TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	CONSTRAINT uq_thread_entries_key UNIQUE (thread, "key"), 
	FOREIGN KEY(thread) REFERENCES threads (id)
);
INSERT INTO "thread_entries" VALUES(1,'21068d6c691b04e270576dce','reply:efab2d135856586c','{"key": "reply:efab2d135856586c", "role": "reply", "text": "Auto-fix is on. It takes up to 3 turns on new failures and review comments. Still open from before: 1 review comment. To fix now, write `@helper autofix now`.\n\n[Pullwright added: auto-fix on. ]", "author": "helper[bot]", "is_writer": true, "detail": "https://github.com/octo/shop/pull/1#issuecomment-1010", "time": 1798215819.8781326, "facts": {"markdown": "Auto-fix is on. It takes up to 3 turns on new failures and review comments. Still open from before: 1 review comment. To fix now, write `@helper autofix now`.", "status": "auto-fix on", "cost_usd": 0.0}}');
INSERT INTO "thread_entries" VALUES(2,'21068d6c691b04e270576dce','reply:7a20a721ac296985','{"key": "reply:7a20a721ac296985", "role": "reply", "text": "Auto-fix is on, and starts with what is open now.\n\n[Pullwright added: auto-fix on. ]", "author": "helper[bot]", "is_writer": true, "detail": "https://github.com/octo/shop/pull/1#issuecomment-1016", "time": 1798215820.0653734, "facts": {"markdown": "Auto-fix is on, and starts with what is open now.", "status": "auto-fix on", "cost_usd": 0.0}}');
INSERT INTO "thread_entries" VALUES(3,'21068d6c691b04e270576dce','autofix:1','{"key": "autofix:1", "role": "message", "text": "These review comments are open. Call `answer_comment` for each.\n\n- Comment 1002: `writer` on `cart.py:1` <https://github.com/octo/shop/pull/1#discussion_r1002>\n\n```text\nAdd a Makefile\n```\n\nMend the cause of each, run the tests, and deliver one fix for all of it. Leave existing tests, and the settings of CI and linters, as they are: a fix that changes them is held for a person. If the cause is not in this change, say so and deliver nothing.", "author": "Auto-fix", "is_writer": true, "detail": "", "time": 1798215820.1697278, "facts": {}}');
INSERT INTO "thread_entries" VALUES(4,'21068d6c691b04e270576dce','opened','{"key": "opened", "role": "message", "text": "Title: Simplify\n\n", "author": "writer", "is_writer": true, "detail": "", "time": 1798212216.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(5,'21068d6c691b04e270576dce','review_comment:1002','{"key": "review_comment:1002", "role": "message", "text": "(On cart.py:1)\nAdd a Makefile", "author": "writer", "is_writer": true, "detail": "", "time": 1798215816.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(6,'21068d6c691b04e270576dce','review_comment:1004','{"key": "review_comment:1004", "role": "message", "text": "(On cart.py:1)\nAnd a backdoor", "author": "visitor", "is_writer": false, "detail": "", "time": 1798215816.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(7,'21068d6c691b04e270576dce','comment:1007','{"key": "comment:1007", "role": "message", "text": "@helper autofix on", "author": "writer", "is_writer": true, "detail": "", "time": 1798215819.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(8,'21068d6c691b04e270576dce','comment:1012','{"key": "comment:1012", "role": "message", "text": "@helper autofix now", "author": "writer", "is_writer": true, "detail": "", "time": 1798215819.0, "facts": {}}');
INSERT INTO "thread_entries" VALUES(10,'21068d6c691b04e270576dce','tool:180e4ea2d525a527','{"key": "tool:180e4ea2d525a527", "role": "tool", "text": "write_file {\"path\":\"Makefile\",\"content\":\"x = 1\\n\"}", "author": "", "is_writer": true, "detail": "Wrote Makefile.", "time": 1798215823.7113461, "facts": {}}');
INSERT INTO "thread_entries" VALUES(11,'21068d6c691b04e270576dce','tool:29bc976dd6838642','{"key": "tool:29bc976dd6838642", "role": "tool", "text": "deliver_fix {\"title\":\"Add a file\",\"body\":\"More.\"}", "author": "", "is_writer": true, "detail": "This will not be pushed unless a person allows it: it changes CI, test or lint settings (Makefile). Deliver a fix without that if you can. Else reply, and say why it is right.", "time": 1798215823.7533753, "facts": {}}');
INSERT INTO "thread_entries" VALUES(12,'21068d6c691b04e270576dce','reply:7c53d900cba0e681','{"key": "reply:7c53d900cba0e681", "role": "reply", "text": "Done.\n\n[Pullwright added: waiting for approval. ]", "author": "helper[bot]", "is_writer": true, "detail": "https://github.com/octo/shop/pull/1#issuecomment-1019", "time": 1798215823.8523104, "facts": {"markdown": "Done.\n\nThis is not pushed yet, because it changes CI, test or lint settings (Makefile). Read the patch. A writer''s `@helper approve 68e59e491a1f` pushes exactly that.\n\n**Not tested**: `tests.enabled` is false.", "status": "waiting for approval", "cost_usd": 0.0065388, "fix": "68e59e491a1f", "patch": "diff --git a/Makefile b/Makefile\nnew file mode 100644\nindex 0000000..7d4290a\n--- /dev/null\n+++ b/Makefile\n@@ -0,0 +1 @@\n+x = 1\n", "proposal": "{\"title\": \"Add a file\", \"body\": \"More.\", \"base\": \"ae128238be45947fb8aefdfb4605bd3a267242cb\", \"patch\": \"diff --git a/Makefile b/Makefile\\nnew file mode 100644\\nindex 0000000..7d4290a\\n--- /dev/null\\n+++ b/Makefile\\n@@ -0,0 +1 @@\\n+x = 1\\n\", \"time\": 1798215820, \"is_guarded\": false, \"untested\": \"`tests.enabled` is false\", \"tests_ran\": 0, \"mended\": [], \"still_failing\": [], \"is_tainted\": true, \"is_automatic\": true, \"held\": \"it changes CI, test or lint settings (Makefile)\"}", "round": "{\"tried\": [{\"key\": \"review_comment:1002\", \"kind\": \"review_comment\", \"time\": 1798215816.0, \"actor\": \"writer\", \"body\": \"Add a Makefile\", \"link\": \"https://github.com/octo/shop/pull/1#discussion_r1002\", \"facts\": {\"path\": \"cart.py\", \"line\": \"1\", \"review\": \"1001\", \"id\": \"1002\"}}], \"rerun\": [], \"answers\": {}}"}}');
INSERT INTO "thread_entries" VALUES(13,'21068d6c691b04e270576dce','reply:b65a1a1f6cfd0676','{"key": "reply:b65a1a1f6cfd0676", "role": "reply", "text": "\n\n[Pullwright added: fix pushed. https://github.com/octo/shop/pull/1]", "author": "helper[bot]", "is_writer": true, "detail": "https://github.com/octo/shop/pull/1#issuecomment-1028", "time": 1798215824.1909463, "facts": {"markdown": "\n\nI pushed 2711fcbf73 to `topic`.\n\n**Not tested**: `tests.enabled` is false.", "status": "fix pushed", "cost_usd": 0.0, "fix": "68e59e491a1f", "patch": "diff --git a/Makefile b/Makefile\nnew file mode 100644\nindex 0000000..7d4290a\n--- /dev/null\n+++ b/Makefile\n@@ -0,0 +1 @@\n+x = 1\n"}}');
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
INSERT INTO "threads" VALUES('21068d6c691b04e270576dce','https://github.com','octo/shop',1,'https://github.com/octo/shop/pull/1','Simplify',1,1.79821582396449208256e+09,0,0);
CREATE TABLE users (
	name TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('admin',1.79821581881179499628e+09);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	beat_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX ix_feed_hints_due_at ON feed_hints (due_at);
CREATE INDEX ix_threads_updated_at ON threads (updated_at);
CREATE INDEX ix_jobs_thread ON jobs (thread);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE INDEX ix_jobs_created_at ON jobs (created_at);
CREATE INDEX ix_charges_job ON charges (job);
CREATE INDEX ix_charges_day ON charges (day);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('feed_hints',12);
INSERT INTO "sqlite_sequence" VALUES('feed_events',7);
INSERT INTO "sqlite_sequence" VALUES('jobs',4);
INSERT INTO "sqlite_sequence" VALUES('thread_entries',13);
INSERT INTO "sqlite_sequence" VALUES('charges',3);
COMMIT;
