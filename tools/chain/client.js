// A Minecraft client that does as it is told and reports what it sees, one JSON object on each line.
// Usage: node client.js VERSION PORT. It takes {"say": TEXT} and {"channel": NAME, "data": HEX}.
'use strict'

const readline = require('node:readline')
const { createBot } = require('mineflayer')

const [version, port] = process.argv.slice(2)
const bot = createBot({ version, host: '127.0.0.1', port: Number(port), username: 'Alex', auth: 'offline', physicsEnabled: false })

const report = (event, fields) => console.log(JSON.stringify({ event, ...fields }))

bot.once('spawn', () => report('spawn'))
bot.on('time', () => report('time', { ticks: bot.time.timeOfDay }))
bot.on('messagestr', text => report('chat', { text }))
bot._client.on('custom_payload', ({ channel, data }) => report('payload', { channel, data: data.toString('hex') }))
bot.on('error', error => console.error(error))
bot.on('kicked', reason => console.error('Kicked:', reason))
bot.on('end', () => process.exit(1))

readline.createInterface({ input: process.stdin })
  .on('line', line => {
    const { say, channel, data } = JSON.parse(line)
    if (say) bot.chat(say)
    else bot._client.write('custom_payload', { channel, data: Buffer.from(data, 'hex') })
  })
  .on('close', () => process.exit())
