-- The tools of Debian testing's bpftrace run through a link called `bpftrace`. tests/vm/run puts them under /peers.

local shell = require "lib.shell"
local tap = require "lib.tap"

local TOOLS = "/peers/tools/"

-- bpftrace cannot attach these here either. With KPROBE_LUA_VM_BPFTRACE=1 that is checked.
local CANNOT_ATTACH = { mdflush = "no function `md_flush_request`" }

local SIGHTS = {
  execsnoop = { "/bin/echo one 'two words' >/dev/null", " /bin/echo one two words\n" },
  killsnoop = { "bash -c 'kill -CONT 99999' 2>/dev/null", " bash .* 99999 +%-3\n" },
  opensnoop = { "bash -c ': </no/such/file' 2>/dev/null", " bash +%-1 +2 /no/such/file\n" },
  syscount = { "workload opens 5000", "\n@syscall%[437%]: 5000\n" },
  tcpconnect = { "bash -c ': </dev/tcp/127.0.0.9/4321' 2>/dev/null", " 127%.0%.0%.9 +4321 *\n" },
}

shell.succeed "ln -s /usr/bin/kprobe-lua bpftrace"
local count = 0
for tool in shell.succeed("ls " .. TOOLS).out:gmatch("(%S+)%.bt") do
  local path, sight = TOOLS .. tool .. ".bt", SIGHTS[tool]
  count = count + 1
  local outcome = CANNOT_ATTACH[tool] and "says what it lacks" or sight and "sees its event" or "attaches"
  tap.test(tool .. " " .. outcome, function()
    local run = shell.run(("./bpftrace %s -c %s"):format(path, shell.quote((sight and sight[1] .. "; " or "") .. "true")))
    if CANNOT_ATTACH[tool] then
      local theirs = shell.has "bpftrace" and shell.run(shell.with_tracefs("bpftrace " .. path .. " -c '/bin/workload naps 1'"))
      assert(not theirs or theirs.status ~= 0, "bpftrace attaches it")
      return tap.refused(run, 2, CANNOT_ATTACH[tool])
    end
    tap.equal(run.status, 0, "status, after " .. run.err)
    assert(not sight or run.out:find(sight[2]), run.out)
  end)
end
tap.test("those were all of its tools", function() assert(count >= 39, count) end)

tap.test("override is refused, since Debian's kernel lacks CONFIG_BPF_KPROBE_OVERRIDE", function()
  local run = shell.run [[./bpftrace --unsafe -q -c 'ls /' -e 'kprobe:__x64_sys_getdents64 /pid == cpid/ { override(-1); }']]
  tap.refused(run, 1, "bpf_override_return")
end)
tap.finish()
