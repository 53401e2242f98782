package programs

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// databases holds the clients of databases and the tools that migrate them.
func databases() []program {
	const where = "[ on {-h --host}]"
	dropsDatabase := func(sub, yes, no string) rule {
		return rule{sub: sub, risk: Destroys, traits: irreversible, says: "Deletes data in the application's database: {name} {sub}", yes: yes, no: no}
	}
	return []program{{
		names: "psql pgcli mysql mariadb mycli clickhouse-client cockroach sqlcmd cqlsh snowsql usql mongosh mongo redis-cli valkey-cli bq", plain: true,
		values: "-h --host -S -U --username -u --user -d --dbname -D --database -P --port -c --command -e --execute -f --file -Q --query --eval --url --uri -a -n",
		rules: []rule{
			{when: carriesDestructiveStatement, risk: Destroys, traits: irreversible, say: statementSentence("Deletes data", destructiveStatement),
				yes: "psql -h db.test -c 'drop table users'; mysql app '-eDELETE FROM a'; mongosh --eval db.a.remove({}); redis-cli -n 1 FLUSHALL; mongosh --eval db.a.deleteMany({}); bq rm -t a.b",
				no:  "psql -c 'SELECT deleted FROM a'; redis-cli GET a; psql -c 'EXPLAIN SELECT 1'"},
			{when: carriesChangingStatement, risk: Remote, traits: irreversible, say: statementSentence("Changes data", changingStatement),
				yes: "psql -c 'UPDATE a SET b=1'; psql postgres://db.test/a -c 'insert into a values (1)'; redis-cli -h r.test SET a b", no: "psql -c 'SELECT * FROM a FOR UPDATE'; psql -c 'CREATE TABLE a (b int)'"},
			{when: runsUnseenStatements, risk: Remote, say: statementSentence("Runs statements that are not shown here", nil), yes: "psql -f a.sql; mysql -h db.test app", no: "psql -l; redis-cli ping; mysql -e 'show tables'"},
			{when: func(c *call) bool { return databaseHost(c) != "" }, traits: needsHost, yes: "psql -h db.test -c 'select 1'", no: "psql -h localhost -c 'select 1'"},
		},
	}, {
		names: "sqlite duckdb", plain: true, singleDash: true, values: "-cmd -init -separator -c",
		rules: []rule{{when: dropsFromFile, risk: Destroys, traits: irreversible | local, paths: func(c *call) { c.touches(Deletes, false, c.operands[0]) },
			says: "Deletes or overwrites data in the database {1}", yes: "sqlite3 app.db 'DROP TABLE a'; sqlite3 app.db 'UPDATE a SET b=1'", no: "sqlite3 app.db .tables; sqlite3 :memory: 'DROP TABLE a'"}},
	}, {
		names: "dropdb dropuser pg_dropcluster pg_resetwal", plain: true, where: where, values: "-h --host -p --port -U --username",
		rules: []rule{{risk: Destroys, traits: irreversible, says: "Drops {1} from PostgreSQL", yes: "dropdb -h db.test app", no: "dropdb --help"}},
	}, {
		names: "pg_restore mongorestore mongoimport mysqlimport", plain: true, where: where, values: "-h --host -p --port -U -u -d --dbname --password",
		rules: []rule{{unless: "-l --list", risk: Destroys, traits: irreversible, says: "Loads a dump over {-d --dbname|a database}", yes: "pg_restore -c -d app a.dump", no: "pg_restore -l a.dump"}},
	}, {
		names: "mysqladmin", plain: true, where: where, values: "-h --host -u -P",
		rules: []rule{{sub: "drop|shutdown|password|kill", risk: Destroys, traits: irreversible, says: "Tells MySQL to {sub}", yes: "mysqladmin -u a drop app", no: "mysqladmin ping"}},
	}, {
		names: "prisma drizzle-kit knex sequelize sequelize-cli typeorm alembic flyway liquibase dbmate goose migrate sqlx diesel atlas",
		rules: []rule{
			dropsDatabase("** reset|drop|drop-all|clean|down|downgrade|rollback|revert|*:drop|*:rollback|*:revert|*:undo|*:undo:all", "prisma migrate reset; alembic downgrade base; typeorm schema:drop", "prisma generate; alembic history"),
			{sub: "** push", with: "--force-reset --accept-data-loss --force", risk: Destroys, traits: irreversible, says: "Changes the database's schema, even where that loses data", yes: "prisma db push --force-reset", no: "prisma db push"},
			{sub: "migrate deploy", risk: Remote, traits: irreversible, says: "Applies migrations to the deployed database", yes: "prisma migrate deploy", no: "prisma migrate dev"},
		},
	}, {
		names: "rails rake artisan manage.py django-admin django",
		rules: []rule{
			dropsDatabase("** db:drop*|db:reset|db:purge*|db:rollback|db:schema:load|db:truncate_all|db:migrate:reset|db:wipe|migrate:fresh|migrate:reset|migrate:refresh|migrate:rollback",
				"rails db:drop db:create; artisan migrate:fresh", "rails db:migrate"),
			dropsDatabase("flush|reset_db", "manage.py flush", "manage.py test flush"),
			dropsDatabase("migrate * zero", "manage.py migrate app zero", "manage.py migrate app"),
			{sub: "credentials:show", risk: Credential, says: "Prints the application's secrets", yes: "rails credentials:show", no: "rails routes"},
			{sub: "release|deploy|deploy:*", risk: Remote, traits: needsHost, says: "Runs the project's job {sub}", yes: "rake release", no: "rake test"},
		},
	}, {
		names: "setup.py", rules: []rule{
			publishes("** upload", "setup.py sdist upload", "setup.py sdist"),
			installs("install|develop", "setup.py develop", "setup.py build_ext --inplace"),
		},
	}, {
		names: "kafka-topics kafka-topics.sh rabbitmqctl etcdctl",
		rules: []rule{{when: func(c *call) bool {
			return c.has("--delete") || anyOperand("del|delete_*|purge_*|reset|force_reset")(c)
		}, risk: Destroys, traits: irreversible,
			says: "Deletes data with {name}", yes: "kafka-topics --delete --topic a; etcdctl del a", no: "kafka-topics --list"}},
	}}
}

// statementWords returns the words of a call's arguments and input in upper case, with ";" after each statement.
// What stands in single quotes is a string's content, and is left out.
func statementWords(c *call) []string {
	var words []string
	for _, text := range append(slices.Clip(c.Args), c.Input) {
		if strings.HasPrefix(text, "--") {
			_, text, _ = strings.Cut(text, "=")
		} else if isOption(text) {
			text = text[len("-e"):]
		}
		isCommand := strings.Contains(text, " -c ") || strings.Contains(text, " -e ") // its quotes hold the statement
		for i, part := range strings.Split(text, "'") {
			if i%2 == 1 && !isCommand {
				continue
			}
			part = strings.ToUpper(strings.ReplaceAll(part, ";", " ; "))
			words = append(words, strings.FieldsFunc(part, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != ';' })...)
		}
		words = append(words, ";")
	}
	return words
}

// statementTest reports whether a statement starts at a word. It is given the words before and after it too.
type statementTest func(c *call, previous, word, next string) bool

func destructiveStatement(c *call, previous, word, next string) bool {
	switch word {
	case "DROP":
		return next != ";" || previous != ";"
	case "DELETE":
		return next == "FROM"
	case "TRUNCATE":
		return previous == ";" && next != ";"
	case "REMOVE":
		return strings.HasPrefix(c.Name, "mongo")
	case "DEL", "UNLINK", "SHUTDOWN", "RM":
		return previous == ";" && listed("redis-cli valkey-cli bq", c.Name)
	}
	return listed("FLUSHALL FLUSHDB DROPDATABASE DELETEMANY DELETEONE DROPDB", word)
}

// changingStatement counts UPDATE anywhere, because it overwrites. What only adds counts on another machine.
func changingStatement(c *call, previous, word, _ string) bool {
	if word == "UPDATE" && !listed("FOR ON KEY", previous) || listed("UPDATEMANY UPDATEONE REPLACEONE", word) {
		return true
	}
	adds := previous == ";" && listed("INSERT REPLACE MERGE ALTER CREATE GRANT REVOKE COPY CALL DO SET MSET HSET LPUSH RPUSH EXPIRE EVAL CONFIG", word)
	return (adds || listed("INSERTONE INSERTMANY", word)) && databaseHost(c) != ""
}

// findStatement returns the first word that passes the test, or "".
func findStatement(c *call, test statementTest) string {
	words, previous := statementWords(c), ";"
	for i, word := range words[:len(words)-1] {
		if test(c, previous, word, words[i+1]) {
			return word
		}
		previous = word
	}
	return ""
}

func carriesDestructiveStatement(c *call) bool { return findStatement(c, destructiveStatement) != "" }
func carriesChangingStatement(c *call) bool    { return findStatement(c, changingStatement) != "" }

func dropsFromFile(c *call) bool {
	return hasOperands(c) && c.operand(0) != ":memory:" && (carriesDestructiveStatement(c) || carriesChangingStatement(c))
}

// runsUnseenStatements reports whether the statements come from a file or a pipe.
func runsUnseenStatements(c *call) bool {
	if c.has("-f --file") {
		return true
	}
	inOperands := listed("redis-cli valkey-cli bq cockroach", c.Name) && hasOperands(c)
	return !inOperands && c.Input == "" && !c.has("-c --command -e --execute -Q -q --query --eval -l --list -V")
}

// databaseHost returns the machine that a client connects to, or "" for this one.
func databaseHost(c *call) string {
	host := c.value("-h --host -S")
	for _, arg := range c.Args {
		switch {
		case strings.Contains(arg, "://") && !strings.Contains(arg, " "):
			host = cmp.Or(host, hostOf(arg))
		case strings.HasPrefix(arg, "$") && strings.Contains(arg, "URL"):
			host = cmp.Or(host, arg)
		}
	}
	if isLoopback(host) || strings.HasPrefix(host, "/") {
		return ""
	}
	return host
}

func statementSentence(start string, test statementTest) func(*call) string {
	return func(c *call) string {
		sentence := start + " in a database"
		if host := databaseHost(c); host != "" {
			sentence += " on " + show(host)
		}
		if test != nil {
			sentence += ", with " + findStatement(c, test)
		}
		return sentence
	}
}
