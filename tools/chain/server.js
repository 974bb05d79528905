// A Minecraft-protocol server on loopback, where it is night and everyone is an operator.
// Usage: node server.js VERSION. It prints "listening PORT" on a line of its own.
'use strict'

const { createMCServer } = require('flying-squid')
const defaults = require('flying-squid/config/default-settings.json')

const MIDNIGHT = 18000

const server = createMCServer({
  ...defaults,
  version: process.argv[2],
  host: '127.0.0.1',
  port: 0,
  'online-mode': false,
  'everybody-op': true,
  'view-distance': 2,
  kickTimeout: 120000,
  logging: false,
  noConsoleOutput: true,
  worldFolder: undefined,
  generation: { name: 'superflat', options: {} }
})

server.on('error', error => console.error(error))
server.once('ready', () => {
  server.setTime(MIDNIGHT)
  console.log(`\nlistening ${server.listeningPort}`)
})
process.stdin.on('end', () => process.exit())
