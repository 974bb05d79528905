// Stand-ins for the parts of KubeJS and Brigadier that the helper uses. A line of JSON in, a line out.

var commands = {}
var requests = []

function node(name) {
  var self = { name: name }
  self.requires = function (test) { self.test = test; return self }
  self.executes = function (action) { self.action = action; return self }
  self.then = function (child) { self.child = child; return self }
  return self
}

// As in KubeJS, each reload makes one new scope for all scripts, which has no `java` or `Packages`.
function reload(helper, hasRelay) {
  var context = org.mozilla.javascript.Context.getCurrentContext()
  var scope = context.initSafeStandardObjects()
  commands = {}
  requests = []
  scope.Text = { literal: function (text) { return { text: text } } }
  scope.Java = {
    loadClass: function (name) {
      if (!hasRelay || name !== 'mineclawd.relay.Scripts') throw new Error('Failed to load Java class ' + name)
      return {
        request: function (player, session, request) {
          requests.push([player, session, request])
          return new java.lang.String('OK: queued')
        }
      }
    }
  }
  scope.ServerEvents = {
    commandRegistry: function (listener) {
      listener({
        commands: { literal: node, argument: node },
        arguments: {
          GREEDY_STRING: {
            create: function () { return {} },
            getResult: function (call, name) { return new java.lang.String(call.values[name]) }
          }
        },
        register: function (command) { commands[command.name] = command }
      })
    }
  }
  context.evaluateString(scope, helper, 'server_scripts:mineclawd-internal-api.js', 1, null)
}

var server = null

function run(line, level) {
  var lines = []
  var source = {
    server: server,
    level: { dimension: 'minecraft:overworld' },
    player: { uuid: java.util.UUID.fromString('3f2b8c1e-7a44-4d09-9b6e-51c0de7a11a1'), username: 'Alex' },
    hasPermission: function (needed) { return level >= needed },
    sendSuccess: function (component, toOperators) { lines.push(component.text) }
  }
  var name = line.split(' ')[0]
  var command = commands[name]
  if (!command || !command.test(source)) {
    return { value: null, lines: ['Unknown or incomplete command, see below for error', line + '<--[HERE]'] }
  }
  var values = {}
  values[command.child.name] = line.substring(name.length + 1)
  return { value: command.child.action({ source: source, values: values }), lines: lines }
}

var input = new java.io.BufferedReader(new java.io.InputStreamReader(java.lang.System['in'], 'UTF-8'))
var output = new java.io.PrintStream(java.lang.System.out, true, 'UTF-8')
for (var line = input.readLine(); line !== null; line = input.readLine()) {
  var order = JSON.parse(line)
  if (order.restart) server = { runs: 0, list: new java.util.ArrayList() }
  var answer = 'helper' in order ? reload(order.helper, order.relay) : run(order.line, order.level)
  output.println(JSON.stringify({ answer: answer || null, runs: server.runs, requests: requests }))
}
