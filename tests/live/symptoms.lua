-- Runs each command of docs/symptoms.md on Debian's nginx under load, and looks for the answer that the page promises.

local shell = require "lib.shell"
local tap = require "lib.tap"

local PAGE = shell.read(os.getenv("SOURCE_DIR") .. "/docs/symptoms.md")

shell.write("nginx.conf", [[
  daemon off; user root; worker_processes 2; pid nginx.pid;
  thread_pool default threads=2;
  events {}
  http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    gzip on; gzip_types *; gzip_http_version 1.0; gzip_comp_level 9;
    server {
      listen 127.0.0.1:8080;
      root .;
      aio threads; directio 4k;
      try_files /missing /page =404;
    }
  }]])
shell.write("page", PAGE:rep(100):sub(1, 1 << 16))

-- A pattern for each command, by its words up to `-p`.
local ANSWERS = {
  ["tool profile -f top"] = "function\n[^\n]*%[libz%.so",
  ["tool profile -o cpu.html"] = '"ngx_http_output_filter"',
  ["tool runqueue"] = "@usecs: p50 %d+",
  ["tool offcpu -o waits.html"] = '"ngx_thread_cond_wait"',
  ["tool offcpu state=D --top 3"] = "io_schedule.*pread64",
  ["tool wakeups -o wakeups.html"] = '"ngx_thread_cond_signal"',
  ["tool futexes --top 3"] = "usecs  waits\n@waited%[nginx, 0x%x+, \n.*pthread_cond_wait",
  ["tool latency u:libz:deflate"] = "@calls%[deflate%]: %d+.*@slowest_nsecs%[deflate%]: \n +%d+  %(nginx, %d+%)",
  ["tool memleak --top 3"] = "bytes  count\n@unfreed%[\n.*ngx_",
  ["tool biolatency"] = "@usecs%[%w+, read%]: p50 %d+",
  ["tool syscalls --top 5"] = "@errors%[nginx, %w*stat%w*, ENOENT%]: %d+",
  ["tool strace failed=yes"] = '/missing", [^\n]* = %-1 ENOENT',
  ["tool strace -o calls.trace.json"] = '"name":"accept4","ts":',
}
local NEEDS_DISK = { ["tool biolatency"] = true, ["tool offcpu state=D --top 3"] = true }

local commands = {}
for words in PAGE:gmatch("\n    sudo kprobe%-lua ([^\n]*) %-p 1234 %-%-children %-%-duration %w+") do
  commands[#commands + 1] = words
end

-- The server gets a loopback of its own. Each command leaves its output and its status.
local function run_all()
  local steps = { [[
    ip link set lo up
    nginx -p "$PWD" -c nginx.conf -e error.log & server=$!
    trap 'kill $load $server; wait' EXIT
    until curl -sfo /dev/null 127.0.0.1:8080; do kill -0 $server || exit; sleep 0.1; done
    ab -q -t 600 -n 10000000 -c 8 -H 'Accept-Encoding: gzip' http://127.0.0.1:8080/ >/dev/null & load=$!]] }
  for i, words in ipairs(commands) do
    steps[#steps + 1] = ("kprobe-lua %s -p $server --children --duration 1s >%d.out 2>%d.err; echo $? >%d.status")
      :format(words, i, i, i)
  end
  shell.write("steps", table.concat(steps, "\n"))
  return shell.succeed("unshare -n bash steps", 300)
end

local function reaches_a_disk()
  local run = shell.run("sync page; dd if=page of=/dev/null bs=64K iflag=direct && grep -q '^read_bytes: [1-9]' /proc/$$/io")
  return run.status == 0
end

local has_run
for i, words in ipairs(commands) do
  tap.test(words, function()
    tap.needs_root()
    tap.needs_program("nginx")
    tap.needs_program("ab")
    if NEEDS_DISK[words] and not reaches_a_disk() then tap.skip("the scratch directory is not on a disk") end
    has_run = has_run or run_all()
    local function read(name) return shell.read(shell.directory .. "/" .. name) end
    tap.equal(read(i .. ".status"), "0\n", "status, after " .. read(i .. ".err"))
    local output = read(words:match("%-o (%S+)") or i .. ".out")
    assert(output:find((assert(ANSWERS[words], "no answer is expected"))), read(i .. ".err") .. output:sub(1, 3000))
    ANSWERS[words] = nil
  end)
end

tap.test("biolatency counts each direct read of the command, and no other request", function()
  tap.needs_root()
  if not reaches_a_disk() then tap.skip("the scratch directory is not on a disk") end
  local run = shell.succeed("kprobe-lua tool biolatency -f prometheus -- dd if=page of=/dev/null bs=4K iflag=direct count=16")
  assert(run.out:find('_count{disk="%w+",operation="read"} 16\n') and not run.out:find '"write"', run.out)
end)
tap.finish()
