package embedded

import (
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/mqttapi/transport"
)

const household = `
roles:
  device: {read: ["{user}/#"], write: ["{user}/#"], subscribe: ["home/{user}/#"], publish: ["home/{user}/#"]}
users:
  boss: {password: HASH, admin: true}
  door: {password: HASH, roles: [device]}
  lamp: {password: HASH, roles: [device]}
`

func TestLoginIsNeeded(t *testing.T) {
	t.Parallel()
	users := newUsers(t, household)
	r := startRig(t, users.option)
	wrong := func(pk *packet) { pk.Connect.Password = []byte("wrong") }
	equal(t, "anonymous", r.tryConnect().connack.ReasonCode, packets.Err3NotAuthorized.Code)
	equal(t, "wrong password", r.tryConnect(v5, users.as("lamp"), wrong, withWill("$db/set/lamp", "")).connack.ReasonCode, packets.ErrBadUsernameOrPassword.Code)
	r.connect(users.as("lamp")).publish("$db/set/door", "{}")
	equal(t, "user", r.command("$db/set/door", "{}").User.Name, "lamp")

	conn, err := r.Dial()
	must(t, err)
	inside := newClient(t, conn).hello().subscribe("$db/doc/#", 0)
	r.write("secret", "1")
	inside.expect("$db/doc/secret", "1")
}

func TestRulesHoldOnEveryWayIn(t *testing.T) {
	users := newUsers(t, household)
	r := startRig(t, users.option)
	boss, door := r.connect(users.as("boss")), r.connect(users.as("door"), v5)
	r.write("door", "old")
	r.write("lamp", "old")
	door.tell("home/door", "old", retained)
	door.publish("$db/set/door", "old", retained)
	r.command("$db/set/door", "old")

	lamp := r.connect(users.as("lamp"), v5).subscribe("#", 0).subscribe("$db/#", 0)
	lamp.expect("$db/doc/lamp", "old")
	lamp.subscribe("$share/g/$db/doc/door", 0)
	r.write("door", "new")
	r.say(transport.Message{Topic: "$db/error/set/door", Payload: "{}"})
	door.tell("home/door", "new")
	door.publish("$db/set/door", "new")
	r.command("$db/set/door", "new")
	door.publish("$db/req/lamp", "?")
	r.say(transport.Message{Topic: "$db/res/lamp", Payload: "!", To: r.command("$db/req/lamp", "?")})
	lamp.silent()

	// Nothing that door forges reaches lamp, and it is told where that is possible.
	equal(t, "code", door.tell("home/lamp", "forged", retained), packets.ErrNotAuthorized.Code)
	door.publish("$db/set/lamp", "forged", retained)
	r.command("$db/set/lamp", "forged")
	r.connect(users.as("door"), withWill("home/lamp", "forged")).drop()
	r.awaitClients(3)
	door.subscribeWith(packets.Subscription{Filter: "+/res/#"})
	door.subscribeWith(packets.Subscription{Filter: "$db/res/#"})
	door.publish("$db/req/x", "?", func(pk *packet) { pk.Properties.ResponseTopic = "home/lamp" })
	r.say(transport.Message{Topic: "$db/res/x", Payload: "!", To: r.command("$db/req/x", "?")})
	door.expect("$db/res/x", "!")
	lamp.subscribe("$db/set/#", 0).subscribe("home/#", 0).silent()

	boss.tell("home/lamp/on", "1")
	lamp.expect("home/lamp/on", "1")
	r.say(transport.Message{Topic: "$db/error/set/lamp", Payload: "{}"})
	lamp.expect("$db/error/set/lamp", "{}")
}

func TestSessionsBelongToTheirUser(t *testing.T) {
	users := newUsers(t, household)
	r := startRig(t, users.option)
	lamp := r.connect(users.as("lamp"), persistent("same")).subscribe("$db/doc/#", 1)
	r.write("lamp", "1")
	lamp.expect("$db/doc/lamp", "1")
	boss := r.connect(users.as("boss"), persistent("same"))
	equal(t, "session present", boss.connack.SessionPresent, false)
	boss.silent()
	lamp.silent()
}

func TestReloadAppliesToConnectedAndAbsentClients(t *testing.T) {
	users := newUsers(t, household)
	r := startRig(t, users.option)
	r.connect(users.as("boss"), persistent("away")).subscribe("$db/doc/#", 1).drop()
	r.awaitClients(0)
	boss := r.connect(users.as("boss")).subscribe("$db/doc/#", 0)
	door := r.connect(users.as("door"), v5, withWill("$db/set/door", ""))
	r.write("secret", "1")
	boss.expect("$db/doc/secret", "1")

	users.replace("users: {boss: {password: HASH, read: [public]}}")
	equal(t, "reason", door.ends(), packets.ErrNotAuthorized.Code)
	r.awaitClients(1)
	r.noCommand()
	r.write("secret", "2")
	r.write("public", "3")
	boss.expect("$db/doc/public", "3")
	r.connect(users.as("boss"), persistent("away")).expect("$db/doc/public", "3")
}

func TestStoredSessionsFollowTheUsersFile(t *testing.T) {
	dir := t.TempDir()
	r := startRig(t, in(dir))
	r.connect(persistent("anonymous")).subscribe("#", 1)
	r.halt()

	users := newUsers(t, household)
	r = startRig(t, in(dir), users.option)
	equal(t, "records of anonymous clients", r.records(), 0)
	r.connect(users.as("lamp"), persistent("c"))
	r.connect(users.as("door"), persistent("c"))
	r.halt()

	users.replace(strings.Replace(household, "door", "gate", 1))
	r = startRig(t, in(dir), users.option)
	equal(t, "records", r.records(), 1)
	equal(t, "session present", r.connect(users.as("lamp"), persistent("c")).connack.SessionPresent, true)
}
