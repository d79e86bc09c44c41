-- `symbolize` on the console of a guest that panics, against addr2line. The full tier runs this, outside any guest.

local shell = require "lib.shell"
local tap = require "lib.tap"

local RUN = shell.quote(os.getenv("SOURCE_DIR") .. "/tests/vm/run")
local PANIC = "dmesg -n 8; echo 2 > /proc/sys/vm/panic_on_oom; tail /dev/zero"

-- The chain of inlined calls at an address, as `function file:line` from the innermost.
local function by_addr2line(tools, vmlinux, address)
  local out = shell.succeed(("%saddr2line -fis -e %s %x"):format(tools, vmlinux, address)).out
  return (out:gsub(" %(discriminator %d+%)", ""):gsub("[^\n]*\n([^\n]*)\n", "%1 "))
end

for guest, tools in pairs { ["x86_64-fp"] = "", ["arm64-testing"] = "aarch64-linux-gnu-" } do
  tap.test(guest .. ": each frame of a panic has addr2line's lines, and keeps its marks", function()
    local vmlinux = shell.quote(shell.succeed(("%s %s --vmlinux"):format(RUN, guest), 3600).out:match("[^\n]+"))
    shell.write("console", shell.run(("%s %s %s"):format(RUN, guest, shell.quote(PANIC)), 1800).err)
    local before = shell.read(shell.directory .. "/console")
    local after = shell.succeed("kprobe-lua symbolize --symbols " .. vmlinux .. " < console", 600).out
    local symbols, checked = shell.succeed(tools .. "nm " .. vmlinux).out, 0
    -- The instruction that was interrupted is also among the frames, and does not follow a call.
    local interrupted = {}
    for _, pattern in ipairs { "RIP: %x+:([%w_.]+%+0x%x+)", "pc : ([%w_.]+%+0x%x+)" } do
      for frame in before:gmatch(pattern) do interrupted[frame] = true end
    end
    for line in after:gmatch("[^\n]+") do
      local name, offset = line:match("([%w_.]+)%+0x(%x+)/0x%x+")
      local _, namesakes = symbols:gsub(" [tTW] " .. (name or " "):gsub("%.", "%%.") .. "\n", "")
      if namesakes == 1 then
        local address = tonumber(symbols:match("(%x+) [tTW] " .. name:gsub("%.", "%%.") .. "\n"), 16) + tonumber(offset, 16)
        local is_exact = offset == "0" or line:find("%(P%)") or interrupted[name .. "+0x" .. offset]
        local lines = ""
        for place in line:gmatch("([%w_.-]+%.[chS]:%d+)") do
          lines = lines .. place .. " "
        end
        tap.equal(lines, by_addr2line(tools, vmlinux, is_exact and address or address - 1), line)
        checked = checked + 1
      end
    end
    assert(checked >= 8, after)
    tap.equal(select(2, after:gsub(" %? ", "")), select(2, before:gsub(" %? ", "")), "question marks")
  end)
end

tap.finish()
