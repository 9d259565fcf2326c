"use strict";
// Names from a cluster reach the page only as text nodes.

const byId = (id) => document.getElementById(id);
const { seconds, columns, runs } = JSON.parse(byId("data").textContent);
const rejections = runs.flatMap((run) => run.rejections.map((r) => Object.assign(r, { policy: run.policy })));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A plot is one unit high, and a unit wide for each column.
const plot = (label) => svg("svg", { viewBox: `0 0 ${columns} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label });

// area takes [column, height] pairs, each of which holds until the next.
function area(ink, steps, end) {
  const outline = steps.map(([column, height]) => `H${column}V${(1 - height).toFixed(4)}`).join("");
  return svg("path", { class: ink, d: `M${steps[0][0]} 1${outline}H${end}V1Z` });
}

function clock(s) {
  if (s < 600) return `${+s.toFixed(1)}s`;
  return s < 7200 ? `${Math.round(s / 60)} min` : `${+(s / 3600).toFixed(1)} h`;
}

function drawStates() {
  const states = ["running", "starting", "pending", "rejected"];
  const stacked = (run, upTo, column) => states.slice(0, upTo + 1).reduce((sum, state) => sum + run[state][column], 0);
  const most = Math.max(1, ...runs.flatMap((run) => run.running.map((_, column) => stacked(run, states.length, column))));
  byId("states").append(html("div", { class: "axis scale" }, html("span", {}, `${most.toLocaleString("en")} pods`), html("span", {}, "0")));
  for (const run of runs) {
    const chart = plot(`Pods by state under ${run.policy}`);
    const readout = html("output", {});
    states.forEach((state, i) => chart.prepend(area(state, run[state].map((_, column) => [column, stacked(run, i, column) / most]), columns)));
    chart.onpointermove = (event) => {
      const box = chart.getBoundingClientRect();
      const column = Math.max(0, Math.min(columns - 1, Math.floor(((event.clientX - box.left) / box.width) * columns)));
      readout.textContent = `${clock((column / columns) * seconds)}: ` + states.map((state) => `${run[state][column]} ${state}`).join(", ");
    };
    const ticks = [0, 0.5, 1].map((part) => html("span", {}, clock(part * seconds)));
    const caption = html("figcaption", {}, html("b", {}, run.policy), `, seed ${run.seed}`);
    byId("states").append(html("figure", {}, caption, chart, html("div", { class: "axis" }, ...ticks), readout));
  }
}

// Nodes with rejections come first. A name can have several lives in one run.
function gatherNodes() {
  const nodes = new Map();
  runs.forEach((run, i) => {
    for (const lane of run.lanes) {
      if (!nodes.has(lane.name)) nodes.set(lane.name, { name: lane.name, rejected: 0, runs: runs.map(() => ({ lives: [], rejections: [] })) });
      nodes.get(lane.name).runs[i].lives.push(lane);
    }
    for (const rejection of run.rejections.filter((r) => nodes.has(r.node))) {
      nodes.get(rejection.node).runs[i].rejections.push(rejection);
      nodes.get(rejection.node).rejected++;
    }
  });
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return [...nodes.values()].sort((a, b) => b.rejected - a.rejected || byName(a.name, b.name));
}

function drawLane(name, { lives, rejections }, resource) {
  const allocatableAt = 0.8;
  const chart = plot(`Requests on ${name}`);
  for (const life of lives) {
    const has = life.allocatable[resource] || 1;
    const steps = life.levels.map((level) => [level[0], Math.min(1, (allocatableAt * level[1 + resource]) / has)]);
    const peak = Math.max(...life.levels.map((level) => level[1 + resource]));
    const unit = ["m", "Mi"][resource];
    chart.append(svg("title", {}, `${name}: at most ${peak}${unit} of ${has}${unit}`), area("running", steps, life.left),
      svg("line", { class: "allocatable", x1: life.joined, x2: life.left, y1: 1 - allocatableAt, y2: 1 - allocatableAt }));
  }
  for (const r of rejections) {
    const mark = svg("line", { class: "rejected", x1: r.column, x2: r.column, y1: 0, y2: 1 }, svg("title", {}, `${r.pod}: ${r.reason}`));
    mark.onclick = () => {
      showRejection(r);
      byId("rejection").scrollIntoView({ block: "nearest" });
    };
    chart.append(mark);
  }
  return chart;
}

// Only the rows in sight exist, so thousands of nodes cost no more than twenty.
function drawLanes(nodes) {
  const rowHeight = 30, rowsInSight = 18;
  const wanted = byId("filter").value.trim().toLowerCase();
  const shown = nodes.filter((node) => node.name.toLowerCase().includes(wanted));
  byId("count").textContent = `${shown.length} of ${nodes.length} nodes`;
  byId("rows").style.height = `${shown.length * rowHeight}px`;
  const first = Math.max(0, Math.min(Math.floor(byId("lanes").scrollTop / rowHeight), shown.length - rowsInSight));
  byId("rows").replaceChildren(...shown.slice(first, first + rowsInSight).map((node, i) =>
    html("div", { class: "lane columns", style: `top: ${(first + i) * rowHeight}px` }, html("span", { title: node.name }, node.name),
      ...node.runs.map((run) => drawLane(node.name, run, byId("resource").selectedIndex)))));
}

function amount(value, resource) {
  if (value === null) return "not seen";
  if (resource === "cpu") return `${value}m`;
  return /memory|storage|hugepages/.test(resource) ? `${+(value / 2 ** 20).toFixed(1)}Mi` : `${value}`;
}

function showRejection(r) {
  const { Resource: resource, Allocatable: allocatable, Requested: requested } = r.books;
  const entries = r.books.Entries ?? [];
  const row = (kind, label, scheduler, kubelet, remark = "") => html("tr", { class: kind }, html("th", {}, label),
    html("td", {}, r.scheduler ? amount(scheduler, resource) : ""), html("td", {}, amount(kubelet, resource)), html("td", {}, remark));
  const sum = (side) => entries.reduce((total, entry) => total + entry[side], requested);
  const why = (entry) => r.unseen?.find((unseen) => unseen.pod === entry.Pod)?.why;
  const differs = (entry) => Boolean(r.scheduler) && entry.Scheduler !== entry.Kubelet;
  const over = sum("Kubelet") - allocatable;
  byId("choice").selectedIndex = rejections.indexOf(r);
  byId("message").textContent = r.message;
  byId("books").replaceChildren(
    html("tr", {}, ...[resource, r.scheduler ? "Scheduler" : "No scheduler", "Kubelet", ""].map((text) => html("th", {}, text))),
    row("total", "In all", sum("Scheduler"), sum("Kubelet"), over > 0 ? `${amount(over, resource)} too much` : ""),
    row("total", "Allocatable", allocatable, allocatable),
    row("", `${r.namespace}/${r.pod}`, requested, requested, "the rejected pod"),
    ...entries.toSorted((a, b) => differs(b) - differs(a)).map((entry) => row(differs(entry) ? "differs" : "", entry.Pod, entry.Scheduler, entry.Kubelet, why(entry))));
}

function listRejections() {
  byId("rejection").hidden = rejections.length === 0;
  byId("no-rejection").hidden = rejections.length > 0;
  for (const r of rejections) byId("choice").append(html("option", {}, `${r.policy}, ${r.atSeconds}s: ${r.node} rejected ${r.pod} with ${r.reason}`));
  byId("choice").onchange = () => showRejection(rejections[byId("choice").selectedIndex]);
  const unlisted = runs.reduce((total, run) => total + run.rejected.at(-1), 0) - rejections.length;
  if (unlisted > 0) byId("unlisted").textContent = `${unlisted} later rejections are counted but not listed; -o json has them all.`;
  if (rejections.length > 0) showRejection(rejections[0]);
}

const nodes = gatherNodes();
byId("lanes").onscroll = byId("filter").oninput = byId("resource").onchange = () => drawLanes(nodes);
drawStates();
drawLanes(nodes);
listRejections();
