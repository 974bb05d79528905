// priority: 1000
// Written by mineclawd-net, which replaces this file whenever it differs. Put your own code in another file.
//
// All server scripts share one top-level scope, so this one declares a single name. It loads early, so
// that the others can use that name. It keeps to ES5, because KubeJS's Rhino mishandles const in blocks.

var mineclawd = (function () {
  var COMMAND = '_exec_kubejs_internal_net'
  var OWNER_LEVEL = 4
  var MAX_UPLOADS = 8
  var MAX_UPLOAD_CHARS = 400000
  var MAX_REPLY_CHARS = 30000
  var BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_'
  var CHUNK = /^([0-9a-f]+) (\d+) (\d+) ([\w-]+)$/

  // Scripts that have arrived in part, oldest first.
  var uploads = []

  // KubeJS's class filter shuts scripts out of java.nio, where Java keeps its charsets.
  function decode(base64) {
    var escapes = []
    var bits = 0
    var bitCount = 0
    for (var i = 0; i < base64.length; i++) {
      bits = ((bits << 6) | BASE64.indexOf(base64.charAt(i))) & 0xffff
      bitCount += 6
      if (bitCount >= 8) {
        bitCount -= 8
        escapes.push('%' + (256 + ((bits >> bitCount) & 255)).toString(16).substring(1))
      }
    }
    return decodeURIComponent(escapes.join(''))
  }

  // The text so far of the script that this chunk continues, or null if the chunks before it are gone.
  function takeUpload(id, number) {
    if (number === 1) return ''
    for (var i = 0; i < uploads.length; i++) {
      if (uploads[i].id === id && uploads[i].number === number - 1) return uploads.splice(i, 1)[0].text
    }
    return null
  }

  // The inner function lets a script declare a `player` or `server` of its own.
  function evaluate(mineclawdCode, source, server, level, player) {
    return (function () {
      return eval(mineclawdCode)
    })()
  }

  function describeValue(value) {
    var plain = Array.isArray(value) || Object.prototype.toString.call(value) === '[object Object]'
    try {
      return plain ? JSON.stringify(value) : String(value)
    } catch (circular) {
      return String(value)
    }
  }

  function describeError(error) {
    if (!(error instanceof Error)) return describeValue(error)
    var inScript = /\(eval\)/.test(String(error.fileName))
    var lines = [String(error) + (inScript ? ' (line ' + error.lineNumber + ')' : '')]
    String(error.stack || '').split('\n').forEach(function (frame) {
      var isOurs = /mineclawd-internal-api/.test(frame) && !/\(eval\)/.test(frame)
      if (frame.trim() && !isOurs) lines.push(frame.trim().replace(/\S*\(eval\)/, 'script'))
    })
    return lines.join('\n')
  }

  // Takes "ID NUMBER COUNT BASE64". RCON tells neither a command's status nor where one message ends,
  // so each reply opens with a mark that holds both the script's id and the status.
  function receive(source, argument) {
    var chunk = CHUNK.exec(argument)
    var id = chunk ? chunk[1] : ''

    function reply(status, text) {
      var shown = text.length > MAX_REPLY_CHARS ? text.substring(0, MAX_REPLY_CHARS) + '\u2026' : text
      source.sendSuccess(Text.literal('[mineclawd ' + id + ' ' + status + ']' + shown), false)
      return status === 'failed' ? 0 : 1
    }

    if (!chunk) return reply('failed', 'This command is for mineclawd-net alone.')
    var number = Number(chunk[2])
    var earlier = takeUpload(id, number)
    if (earlier === null) return reply('failed', 'The script did not run, as a part of it was lost. Try again.')
    var base64 = earlier + chunk[4]
    if (base64.length > MAX_UPLOAD_CHARS) return reply('failed', 'The script is too long.')
    if (number < Number(chunk[3])) {
      if (uploads.push({ id: id, number: number, text: base64 }) > MAX_UPLOADS) uploads.shift()
      return reply('more', '')
    }

    reply('started', '')
    try {
      return reply('done', describeValue(evaluate(decode(base64), source, source.server, source.level, source.player)))
    } catch (error) {
      return reply('failed', describeError(error))
    }
  }

  ServerEvents.commandRegistry(function (event) {
    var greedy = event.arguments.GREEDY_STRING
    var chunk = event.commands.argument('chunk', greedy.create(event)).executes(function (context) {
      return receive(context.source, String(greedy.getResult(context, 'chunk')))
    })
    var command = event.commands.literal(COMMAND).requires(function (source) {
      return source.hasPermission(OWNER_LEVEL)
    })
    event.register(command.then(chunk))
  })

  function oneLine(value) {
    return value === null || value === undefined ? '' : String(value).replace(/[\r\n]+/g, ' ').trim()
  }

  function prompt(playerUuid, session, request) {
    if (!oneLine(request)) return 'ERROR: The request is blank.'
    var relay = null
    try {
      relay = Java.loadClass('mineclawd.relay.Scripts')
    } catch (absent) {
      return 'ERROR: Scripts can call MineClawd only in a game that has a relay mod.'
    }
    return String(relay.request(playerUuid, session, oneLine(request)))
  }

  function requestWithSession(player, sessionRef, request) {
    if (!player || !player.uuid) return 'ERROR: A player is needed.'
    if (!oneLine(sessionRef)) return 'ERROR: The session is blank.'
    return prompt(String(player.uuid), oneLine(sessionRef), request)
  }

  // The mod's second argument, a context, is ignored: a script's request always acts as the console.
  function requestOneShot(request) {
    return prompt('', '', request)
  }

  return {
    requestWithSession: requestWithSession,
    callWithSession: requestWithSession,
    requestOneShot: requestOneShot,
    callOneShot: requestOneShot
  }
})()
