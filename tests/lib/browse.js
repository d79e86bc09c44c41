// Usage: node browse.js <STEPS
// Runs the steps in Chromium, with real keys, and prints as JSON what they give to `found`.
"use strict";
const { spawn } = require("child_process");
const { readFileSync } = require("fs");

const browser = spawn("chromium", ["--headless", "--no-sandbox", "--enable-unsafe-swiftshader", "--disable-background-networking",
  "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile", "--window-size=1400,900",
  "--remote-debugging-pipe", "about:blank"], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
const waiting = new Map(), answers = [];
let lastId = 0, unread = "", sessionId;

browser.stdio[4].setEncoding("utf8").on("data", text => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const message of messages.map(JSON.parse)) {
    if (message.method === "Runtime.exceptionThrown") answers.push(message.params.exceptionDetails.exception.description);
    if (message.method === "Page.javascriptDialogOpening") {
      answers.push(message.params.message);
      call("Page.handleJavaScriptDialog", { accept: false });
    }
    waiting.get(message.id ?? message.method)?.(message);
  }
});

const receive = what => new Promise(resolve => waiting.set(what, resolve));

async function call(method, params = {}) {
  browser.stdio[3].write(JSON.stringify({ id: ++lastId, method, params, sessionId }) + "\0");
  const { result, error } = await receive(lastId);
  if (error) throw new Error(`${method}: ${error.message}`);
  return result;
}

// What an expression in the page can use.
const HELPERS = `
  const text = id => document.getElementById(id).textContent;
  const all = (name, more = "") => [...document.querySelectorAll(".frame" + more)].filter(f => !name || f.node.name === name);
  const hover = frame => { frame.dispatchEvent(new MouseEvent("mousemove", { bubbles: true })); return text("tip"); };
  const width = element => Math.round(element.getBoundingClientRect().width);
  const cells = selector => [...document.querySelectorAll(selector)].map(cell => cell.textContent);`;

async function see(expression) {
  const { result, exceptionDetails } = await call("Runtime.evaluate",
    { expression: `{ ${HELPERS}; ${expression} }`, returnByValue: true, awaitPromise: true });
  if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
  return result.value;
}

async function until(expression) {
  for (let tries = 0; !await see(expression); tries++) {
    if (tries === 1500) throw new Error("never true: " + expression);
    await new Promise(resolve => setTimeout(resolve, 20));
  }
}

async function open(address) {
  for (const url of ["about:blank", new URL(address, `file://${process.cwd()}/`).href]) {
    await Promise.all([receive("Page.loadEventFired"), call("Page.navigate", { url })]);
  }
}

async function press(...keys) {
  for (const key of keys) {
    await call("Input.dispatchKeyEvent", { type: "keyDown", key, text: key.length === 1 ? key : key === "Enter" ? "\r" : "" });
    await call("Input.dispatchKeyEvent", { type: "keyUp", key });
  }
}

async function main() {
  const { targetId } = await call("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await call("Target.attachToTarget", { targetId, flatten: true }));
  await call("Page.enable");
  await call("Runtime.enable");
  const steps = { call, see, until, open, press, answers, found: async expression => answers.push(await see(expression)) };
  await new main.constructor(...Object.keys(steps), readFileSync(0, "utf8"))(...Object.values(steps));
}

main().catch(problem => answers.push(String(problem))).finally(() => {
  console.log(JSON.stringify(answers));
  sessionId = undefined;
  call("Browser.close");
});
