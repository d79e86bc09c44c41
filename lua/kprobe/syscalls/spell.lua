-- Writes a system call's arguments and result, in strace's notation.

local native = require "kprobe.native"

local LOW_HALF = 0xffffffff
local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r" }
local RETURNS_ADDRESS = { brk = true, mmap = true, mmap2 = true, mremap = true, shmat = true }

local spell = {}

for byte = 0, 255 do
  local character = string.char(byte)
  ESCAPES[character] = ESCAPES[character] or (byte < 32 or byte > 126) and ("\\x%02x"):format(byte) or nil
end

---@param text string
---@param is_cut? boolean
---@return string
function spell.quoted(text, is_cut) return '"' .. text:gsub("[^ !#-Z^-~]", ESCAPES) .. (is_cut and '"...' or '"') end

---@param word integer
---@return integer
local function int(word) return (word & LOW_HALF ~ 0x80000000) - 0x80000000 end

---@param word integer
---@return string
local function in_hex(word) return word == 0 and "0" or ("0x%x"):format(word) end

---@param prefix string
---@param names string
---@return { name: string, value: integer }[] those that this architecture has
local function constants(prefix, names)
  local found = {}
  for name in names:gmatch "%S+" do
    local value = native.header_constant(prefix .. name)
    found[#found + 1] = value and { name = prefix .. name, value = value } or nil
  end
  return found
end

---@alias Speller fun(word: integer): string

---A program uses few combinations of flags, and meets few errors. The collector empties it if not.
---@param speller Speller
---@return Speller
local function remembered(speller)
  local cache = setmetatable({}, { __mode = "v" })
  return function(word)
    local texts = cache[1] or {}
    cache[1], texts[word] = texts, texts[word] or speller(word)
    return texts[word]
  end
end

---@param prefix string
---@param names string
---@return Speller
local function one_of(prefix, names)
  local by_value = {}
  for _, constant in ipairs(constants(prefix, names)) do
    by_value[constant.value] = by_value[constant.value] or constant.name
  end
  return function(word) return by_value[int(word)] or tostring(int(word)) end
end

---@param prefix string
---@param names string where one flag includes another, the larger comes first
---@param field? { mask: integer, spell: Speller } bits that hold a number
---@param none? string
---@return Speller
local function flags(prefix, names, field, none)
  local listed = constants(prefix, names)
  return remembered(function(word)
    local left, parts = word & LOW_HALF, {}
    if field then parts[1], left = field.spell(left & field.mask), left & ~field.mask end
    if parts[1] == "0" then parts[1] = nil end
    for _, flag in ipairs(listed) do
      if flag.value ~= 0 and left & flag.value == flag.value then parts[#parts + 1], left = flag.name, left & ~flag.value end
    end
    parts[#parts + 1] = left ~= 0 and in_hex(left) or nil
    return #parts > 0 and table.concat(parts, "|") or none or "0"
  end)
end

local signal = one_of("SIG", "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP "
  .. "TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS")
local AT = "SYMLINK_NOFOLLOW SYMLINK_FOLLOW NO_AUTOMOUNT EMPTY_PATH"

---@type table<string, Speller>
local KINDS = {
  int = function(word) return tostring(int(word)) end,
  long = tostring,
  offset = tostring,
  size = function(word) return tostring(word >= 0 and word or u64(word)) end,
  mode = function(word) return ("0%02o"):format(word & 0xffff) end,
  signal = signal,
  directory = one_of("AT_", "FDCWD"),
  open = flags("O_", "CREAT EXCL NOCTTY TRUNC APPEND NONBLOCK SYNC DSYNC DIRECT LARGEFILE NOFOLLOW NOATIME CLOEXEC PATH TMPFILE "
    .. "DIRECTORY ASYNC", { mask = 3, spell = one_of("O_", "RDONLY WRONLY RDWR") }),
  descriptor = flags("O_", "NONBLOCK DIRECT CLOEXEC"),
  at = flags("AT_", AT),
  unlink = flags("AT_", "REMOVEDIR"),
  access_at = flags("AT_", "EACCESS " .. AT),
  access = flags("", "R_OK W_OK X_OK", nil, "F_OK"),
  protection = flags("PROT_", "READ WRITE EXEC GROWSDOWN GROWSUP", nil, "PROT_NONE"),
  mapping = flags("MAP_", "FIXED ANONYMOUS 32BIT NORESERVE POPULATE NONBLOCK GROWSDOWN DENYWRITE EXECUTABLE LOCKED STACK HUGETLB "
    .. "SYNC FIXED_NOREPLACE", { mask = 0xf, spell = one_of("MAP_", "SHARED PRIVATE SHARED_VALIDATE") }),
  advice = one_of("MADV_", "NORMAL RANDOM SEQUENTIAL WILLNEED DONTNEED FREE REMOVE DONTFORK DOFORK HUGEPAGE NOHUGEPAGE DONTDUMP"),
  seek = one_of("SEEK_", "SET CUR END DATA HOLE"),
  fcntl = one_of("F_", "DUPFD GETFD SETFD GETFL SETFL GETLK SETLK SETLKW SETOWN GETOWN OFD_GETLK OFD_SETLK OFD_SETLKW "
    .. "DUPFD_CLOEXEC SETPIPE_SZ GETPIPE_SZ ADD_SEALS GET_SEALS"),
  epoll = one_of("EPOLL_CTL_", "ADD DEL MOD"),
  futex = flags("FUTEX_", "PRIVATE_FLAG CLOCK_REALTIME", { mask = 0x7f, spell = one_of("FUTEX_",
    "WAIT WAKE REQUEUE CMP_REQUEUE WAKE_OP LOCK_PI UNLOCK_PI TRYLOCK_PI WAIT_BITSET WAKE_BITSET WAIT_REQUEUE_PI LOCK_PI2") }),
  clone = flags("CLONE_", "VM FS FILES SIGHAND PIDFD PTRACE VFORK PARENT THREAD NEWNS SYSVSEM SETTLS PARENT_SETTID "
    .. "CHILD_CLEARTID CHILD_SETTID NEWCGROUP NEWUTS NEWIPC NEWUSER NEWPID NEWNET", { mask = 0xff, spell = signal }),
  wait = flags("W", "NOHANG UNTRACED CONTINUED"),
  clock = one_of("CLOCK_", "REALTIME MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW REALTIME_COARSE "
    .. "MONOTONIC_COARSE BOOTTIME TAI"),
  limit = one_of("RLIMIT_", "CPU FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS LOCKS SIGPENDING MSGQUEUE NICE RTPRIO RTTIME"),
  how = one_of("SIG_", "BLOCK UNBLOCK SETMASK"),
  family = one_of("AF_", "UNSPEC UNIX INET INET6 NETLINK PACKET VSOCK BLUETOOTH ALG XDP"),
  socket = flags("SOCK_", "CLOEXEC NONBLOCK", { mask = 0xf, spell = one_of("SOCK_", "STREAM DGRAM RAW SEQPACKET") }),
  accept = flags("SOCK_", "CLOEXEC NONBLOCK"),
  message = flags("MSG_", "OOB PEEK DONTROUTE TRUNC DONTWAIT EOR WAITALL ERRQUEUE NOSIGNAL MORE FASTOPEN CMSG_CLOEXEC"),
  level = one_of("SOL_", "SOCKET IP TCP UDP IPV6"),
}
KINDS.new_mode = KINDS.mode

---@param bytes string of a struct sockaddr
---@return string?
function spell.address(bytes)
  if #bytes < 2 then return nil end
  local family = KINDS.family((string.unpack("=I2", bytes)))
  local first, last = table.unpack(({ AF_INET = { 5, 8 }, AF_INET6 = { 9, 24 } })[family] or {})
  if last and #bytes >= last then
    return ("{%s, %s, port %d}"):format(family, address_text { bytes:byte(first, last) }, (string.unpack(">I2", bytes, 3)))
  end
  if family ~= "AF_UNIX" or #bytes == 2 then return "{" .. family .. "}" end
  local is_abstract = bytes:byte(3) == 0
  return ("{AF_UNIX, %s}"):format(is_abstract and "@" .. spell.quoted(bytes:sub(4)) or spell.quoted(bytes:match("^..([^\0]*)")))
end

---@param flags_word integer
---@return boolean
local function creates(flags_word)
  local text = KINDS.open(flags_word)
  return (text:find "O_CREAT" or text:find "O_TMPFILE") ~= nil
end

---@param kinds string[]
---@param words integer[]
---@param texts table<integer, string> what pointers lead to, by their position
---@return string
function spell.arguments(kinds, words, texts)
  local parts = {}
  for position, kind in ipairs(kinds) do
    local word, speller = words[position], KINDS[kind]
    if kind == "new_mode" and not creates(words[position - 1]) then break end
    parts[position] = texts[position] or speller and speller(word) or word == 0 and kind ~= "hex" and "NULL" or in_hex(word)
  end
  return table.concat(parts, ", ")
end

---The program never sees the kernel's own codes: the call is restarted, or fails with EINTR.
---@param errno integer
---@return string
local failure = remembered(function(errno)
  if errno_name(errno):find "^ERESTART" then return "? " .. errno_name(errno) end
  return ("-1 %s (%s)"):format(errno_name(errno), strerror(errno))
end)

---@param name string
---@param result integer
---@return string
function spell.result(name, result)
  if name == "umask" then return KINDS.mode(result) end
  if is_err(result) then return failure(-result) end
  -- A 32-bit kernel's high addresses come with a sign.
  return RETURNS_ADDRESS[name] and in_hex(result < 0 and result & LOW_HALF or result) or tostring(result)
end

return spell
