-- path(), which spells a file's path as the kernel's d_path does. Few probes may call that, so this follows the dentries.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"

local helper, clamp, text, at_compile_time = internal.helper, internal.clamp, internal.text, internal.at_compile_time

local LONGEST_NAME, LONGEST_PATH, MOST_STEPS = 255, 2000, 128
local DELETED, CUT = " (deleted)", "..."

---@param declaration Declaration
---@param limit any
---@return integer offset of the struct path
local function find_path(declaration, limit)
  local spelling = declaration.type and declaration.type.spelling
  if math.type(limit) ~= "integer" or limit < 32 or limit > LONGEST_PATH then
    error(("the length of a path is a constant from 32 to %d\nleave it out for %d"):format(LONGEST_PATH, layouts.MAX_STRING), 0)
  end
  if spelling == "struct file" then return offsetof("struct file", "f_path") end
  if spelling == "struct path" then return 0 end
  error("`path` takes a struct file or a struct path\ncast the pointer to one of those", 0)
end

---A path is built from its end. Its memory has room for a whole name past any position, which the verifier needs.
---@class PathBuilder
---@field to Memory
---@field start integer of the text so far
---@field limit integer

---@param path PathBuilder
---@param from Memory|integer
---@param length integer
local function prepend(path, from, length)
  path.start = path.start - length
  helper("probe_read_kernel", path.to + clamp(path.start, path.limit), clamp(length, LONGEST_NAME), from)
end

---@param path PathBuilder
---@param literal string
local function prepend_text(path, literal) prepend(path, (text(literal)), #literal) end

---@param host Host
---@return table<string, function>
return function(host)
  local memory = require("kprobe.support.task_memory")(host)
  local pointer = memory.pointer

  ---@param dentry integer
  ---@return integer address
  ---@return integer length
  local function name_of(dentry)
    return pointer(dentry + offsetof("struct dentry", "d_name.name")),
      internal.peek_int(dentry + offsetof("struct dentry", "d_name.len")) & LONGEST_NAME
  end

  ---@param path PathBuilder
  ---@param dentry integer
  local function prepend_inode(path, dentry)
    local inode = pointer(dentry + offsetof("struct dentry", "d_inode"))
    local number = pointer(inode + offsetof("struct inode", "i_ino")) & 0xffffffff
    local digits = text("0123456789")
    prepend_text(path, "]")
    for _ = 1, internal.FEWEST_ROLLED do
      prepend(path, digits + clamp(number % 10, 9), 1)
      number = number // 10
      if number == 0 then break end
    end
  end

  ---A pipe, a socket and the like are in no directory, and their file system names them.
  ---@param path PathBuilder
  ---@param dentry integer
  local function name_pseudo_file(path, dentry)
    local file_system, into = internal.new_text(16)
    local kind = pointer(pointer(dentry + offsetof("struct dentry", "d_sb")) + offsetof("struct super_block", "s_type"))
    helper("probe_read_kernel_str", into, 16, pointer(kind + offsetof("struct file_system_type", "name")))
    local name, length = name_of(dentry)
    local is_anonymous = file_system == "anon_inodefs"
    if file_system == "pipefs" or file_system == "sockfs" or file_system == "nsfs" then
      prepend_inode(path, dentry)
      local kind_name = file_system == "pipefs" and "pipe:[" or file_system == "sockfs" and "socket:[" or "nsfs:["
      prepend_text(path, kind_name)
    elseif file_system == "pidfs" then
      prepend_text(path, "anon_inode:[pidfd]")
    else
      if not is_anonymous then prepend_text(path, DELETED) end
      prepend(path, name, math.min(length, path.limit - #"anon_inode:" - #DELETED))
      prepend_text(path, is_anonymous and "anon_inode:" or "/")
    end
  end

  ---@param path PathBuilder
  ---@param vfsmount integer
  ---@param dentry integer
  local function climb(path, vfsmount, dentry)
    local root = pointer(memory.current() + offsetof("struct task_struct", "fs")) + offsetof("struct fs_struct", "root")
    local root_mount = pointer(root + offsetof("struct path", "mnt"))
    local root_dentry = pointer(root + offsetof("struct path", "dentry"))
    local first = path.start
    for step = 0, MOST_STEPS do
      if dentry == root_dentry and vfsmount == root_mount then break end
      local parent = pointer(dentry + offsetof("struct dentry", "d_parent"))
      local name, length = name_of(dentry)
      if step == MOST_STEPS or length + 1 + #CUT > path.start then
        prepend_text(path, CUT)
        break
      elseif dentry == pointer(vfsmount + offsetof("struct vfsmount", "mnt_root")) then
        local mount = vfsmount - offsetof("struct mount", "mnt")
        local outer = pointer(mount + offsetof("struct mount", "mnt_parent"))
        if outer == mount then break end
        vfsmount, dentry = outer + offsetof("struct mount", "mnt"), pointer(mount + offsetof("struct mount", "mnt_mountpoint"))
      elseif dentry == parent then
        break
      else
        prepend(path, name, length)
        prepend_text(path, "/")
        dentry = parent
      end
    end
    if path.start == first then prepend_text(path, "/") end
  end

  ---@param file Pointer?
  ---@param limit? integer
  ---@return string
  local function whole_path(file, limit)
    limit = limit or layouts.MAX_STRING
    local place = addr(file) + at_compile_time(find_path, internal.declaration_of(file), limit)
    local vfsmount, dentry = pointer(place + offsetof("struct path", "mnt")), pointer(place + offsetof("struct path", "dentry"))
    local _, room = internal.new_text(limit + LONGEST_NAME + 1)
    local path = { to = room, start = limit, limit = limit }
    local operations = pointer(dentry + offsetof("struct dentry", "d_op"))
    local is_root = dentry == pointer(dentry + offsetof("struct dentry", "d_parent"))
    local names_itself = operations ~= 0 and pointer(operations + offsetof("struct dentry_operations", "d_dname")) ~= 0
    if names_itself and (not is_root or dentry ~= pointer(vfsmount + offsetof("struct vfsmount", "mnt_root"))) then
      name_pseudo_file(path, dentry)
    elseif dentry ~= 0 then
      if not is_root and pointer(dentry + offsetof("struct dentry", "d_hash.pprev")) == 0 then prepend_text(path, DELETED) end
      climb(path, vfsmount, dentry)
    end
    local whole, into = internal.new_text(limit + 1)
    helper("probe_read_kernel_str", into, limit + 1, room + clamp(path.start, limit))
    return whole
  end

  return { path = whole_path }
end
