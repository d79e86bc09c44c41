-- The flame graph page as people use it, in Chromium.

local browse = require "lib.browse"
local json = require "dkjson"
local shell = require "lib.shell"
local tap = require "lib.tap"

local LONG = "a_very_long_prefix_that_many_functions_have_in_common_and_then_"
local STACKS = [[
  local m = map("usecs")
  local function add(path, usecs)
    local frames = {}
    for name in path:gmatch "[^;]+" do table.insert(frames, 1, name) end
    m[make_stack(frames)] = sum(usecs)
  end
  add("main;parse;copy", 3000)
  add("main;serve;copy", 2000)
  add("main;serve", 1000)
  add("main;serve;[libc.so.6]", 3)
  add("main;walk;walk;walk", 1500)
  add("main;]] .. LONG .. [[its_own_end", 1000)
  add("main;aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", 497)
  add(arg[1], 1000)
  probe("sample", function() end)]]
shell.write("stacks.lua", STACKS)
local samples = require("lib.perf_data").new {}
for i, tid in ipairs { 1, 1, 5, 5, 5, 5, 100 } do
  samples:sample { tid = tid, time = i * 600000000 }
end
samples:write("samples.data")
shell.succeed [[set -e; kprobe-lua -i samples.data stacks.lua 'main;serve;old' -o page.html --record old.rec
  kprobe-lua -i samples.data stacks.lua 'main;serve;new' --record new.rec; kprobe-lua report new.rec --diff old.rec -o diff.html]]

local function expect(steps, wanted) tap.equal(json.encode(browse(steps)), json.encode(wanted)) end

tap.test("the table has each function once, with units, and sorts by any column", function()
  expect([[
    await open("page.html");
    await press("t");
    await found(`cells("#functions tbody tr:first-child td")`);
    await found(`cells("#functions tbody tr").find(row => row.endsWith("walk"))`);
    await see(`document.querySelectorAll("th button")[1].focus()`);
    await press("Enter");
    await found(`cells("#functions td:last-child").slice(0, 3)`);
    await press("Enter");
    await found(`cells("#functions td:last-child")[0]`);]],
    { { "5 ms  50%", "5 ms  50%", "user", "copy" }, "1.5 ms  15%1.5 ms  15%userwalk",
      { "main", "copy", "serve" }, "[libc.so.6]" })
end)

tap.test("the inverted view starts at the innermost functions", function()
  expect([[
    await open("page.html");
    await press("i");
    await found(`all("copy").map(frame => [frame.node.depth, frame.node.total[0], frame.node.children.map(c => c.name)])`);]],
    { { { 1, 5000, { "parse", "serve" } } } })
end)

tap.test("zoom and search are in the address, so Back and a copied link work", function()
  expect([[
    const shown = `[all("", ".outer").length, document.getElementById("search").value]`;
    await open("page.html");
    await see(`all("serve")[0].click()`);
    await press("/", ..."copy");
    const link = await see("location.href");
    await see("history.back()");
    await until(`!location.hash.includes("search")`);
    await found(shown);
    await see("history.back()");
    await until(`!location.hash`);
    await found(shown);
    await open(link);
    await found(shown);]], { { 2, "" }, { 0, "" }, { 2, "copy" } })
end)

tap.test("the keyboard alone moves, zooms, searches and shows the details", function()
  expect([[
    const focused = `document.activeElement.node.name`, zoom = `all("", ".outer").length`;
    await open("page.html");
    await press("ArrowUp", "ArrowUp");
    await found(focused);
    await press("ArrowLeft");
    await found(`text("tip").split("\\n")[0]`);
    await press("Enter");
    await found(zoom);
    await press("Backspace");
    await found(zoom);
    await press("Escape", "/", ..."copy", "Enter");
    await found(`document.activeElement.node.parent.name`);
    await press("n");
    await found(`document.activeElement.node.parent.name`);]], { "serve", "parse", 2, 1, "parse", "serve" })
end)

tap.test("a label keeps the end of its name, and a dimmed one can be read in both themes", function()
  expect([[
    await open("page.html#search=copy");
    await found(`/^….*its_own_end$/.test(all().find(frame => frame.node.name.endsWith("own_end")).textContent)`);
    for (const value of ["light", "dark"]) {
      await call("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });
      await found(`const linear = c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
        const light = colour => colour.match(/\\d+/g).reduce((y, c, i) =>
          y + [0.2126, 0.7152, 0.0722][i] * linear(c / 255), 0.05);
        const ratio = ({ color, backgroundColor }) => light(color) / light(backgroundColor);
        all().map(frame => ratio(getComputedStyle(frame))).every(r => Math.max(r, 1 / r) >= 4.5)`);
    }]], { true, true, true })
end)

tap.test("a name in brackets is text, a broken expression says so, and a slow one does not hang the page", function()
  expect([[
    for (const search of ["[libc.so.6]", "(copy", "^(copy|walk)$", "^(a+)+$"]) {
      await open("page.html#search=" + encodeURIComponent(search));
      await until(`text("matched") !== "Searching…"`);
      await found(`text("matched")`);
    }]], { "3 µs matched, 0.03%", "No name has this text, and it is no valid expression",
    "6.5 ms matched, 65%, as an expression", "This expression takes too long" })
end)

tap.test("a comparison shows what vanished, and the other side keeps the zoom", function()
  expect([[
    const absent = `all("", ".absent").filter(frame => width(frame) > 50).map(frame => frame.node.name)`;
    await open("diff.html");
    await see(`all("serve")[0].click()`);
    await found(absent);
    await found(`hover(all("old")[0]).split("\\n")[2]`);
    await press("s");
    await found(absent);
    await found(`all("", ".outer").length`);]], { { "old" }, "1 ms → 0 µs (-1 ms), gone", { "new" }, 2 })
end)

tap.test("a histogram is a chart, and one that was printed periodically a heat map too", function()
  shell.succeed [[kprobe-lua -i samples.data -o once.html 'sample { @h = hist(tid) }'
    kprobe-lua -i samples.data -o often.html 'sample { @h = hist(tid) } i:s:1 { print(@h); clear(@h) }']]
  expect([[
    const bars = `[...document.querySelectorAll(".bar")].map(width).filter(Boolean)`;
    await open("once.html");
    await found(bars);
    await found(`cells(".heat rect").length`);
    await open("often.html");
    await found(bars);
    await found(`[...document.querySelectorAll(".heat rect")].sort((a, b) => a.getBBox().x - b.getBBox().x)
      .map(cell => cell.textContent.split(",")[0])`);]],
    { { 300, 600, 150 }, 0, { 300, 600, 150 }, { "2 of 1", "2 of 4 to 8", "1 of 4 to 8", "1 of 4 to 8", "1 of 64 to 128" } })
end)

-- Its own command writes such a script, and then starts a browser. The sandwich view lists each function's times.
local function read_in_speedscope(file)
  tap.needs_program("speedscope")
  local page = shell.succeed('dirname "$(readlink -f "$(command -v speedscope)")"').out:match("(.*)/bin") .. "/dist/release"
  shell.write("load.js", ("speedscope.loadFileFromBase64(%q, %q)"):format(file, shell.succeed("base64 -w0 " .. file).out))
  return browse(([[
    await open("file://%s/index.html#localProfilePath=%s/load.js");
    await until(`document.title.includes(" - speedscope")`);
    await press("3");
    await until(`cells("td").length`);
    await found(`[...document.querySelectorAll("tr")].map(row => [...row.cells].map(cell => cell.textContent).join("|"))`);]])
    :format(page, shell.directory))
end

tap.test("speedscope reads the folded output and the timeline", function()
  shell.succeed("kprobe-lua report old.rec -o stacks.folded")
  tap.contains(json.encode(read_in_speedscope("stacks.folded")), "5,000 (50%)|5,000 (50%)|copy")
  shell.write("spans.lua", 'span("inner \\"", 2000000, 3000000) span("outer", 1000000, 5000000, { n = 1 }) exit()')
  shell.succeed("kprobe-lua spans.lua -o spans.trace.json")
  local rows = json.encode(read_in_speedscope("spans.trace.json"))
  tap.contains(rows, "4.00ms (100%)|3.00ms (75%)|outer")
  tap.contains(rows, '1.00ms (25%)|1.00ms (25%)|inner \\"')
end)
tap.finish()
