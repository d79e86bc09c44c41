-- Runs steps in Chromium, and gives the list of what they found. browse.js has the steps that there are.

local json = require "dkjson"
local shell = require "lib.shell"
local tap = require "lib.tap"

return function(steps)
  tap.needs_program("chromium")
  tap.needs_program("node")
  shell.write("steps.js", steps)
  return (assert(json.decode(shell.succeed('node "$SOURCE_DIR/tests/lib/browse.js" <steps.js').out)))
end
