const summary = JSON.parse(byId("data").textContent);
const incidents = summary.incidents.map(toIncident);
const urgency = (incident) => (incident.suppressed ? 0 : incident.severity);
let listed = [];
let chosen = null;

function mark(incident, on) {
  incident?.row.setAttribute("aria-current", on);
  incident?.mark?.classList.toggle("chosen", on);
}

function show(incident) {
  mark(chosen, false);
  chosen = incident;
  mark(chosen, true);
  const none = incidents.length ? "No incident matches." : summary.start === null ? "There are no events." : "No incidents.";
  byId("incident").replaceChildren(...(chosen ? incidentView(chosen) : [html("p", { class: "none" }, none)]));
  byId("incident").scrollTop = 0;
}

function choose(incident) {
  show(incident);
  incident.row.scrollIntoView({ block: "nearest" });
  incident.mark?.scrollIntoView({ block: "nearest" });
  history.replaceState(null, "", `#${encodeURIComponent(incident.id)}`);
}

function row(incident) {
  const button = html(
    "button",
    { type: "button" },
    html("span", {}, chip(kindOf(incident)), html("b", {}, incident.robot), html("time", {}, utc(incident.time).slice(5))),
    html("span", {}, incident.alert.message),
  );
  button.addEventListener("click", () => choose(incident));
  return button;
}

function redrawTimeline() {
  if (summary.start !== null) drawTimeline(summary, listed, choose);
  mark(chosen, true);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const worstFirst = byId("order").value === "severity";
  listed = incidents
    .filter((incident) => urgency(incident) >= byId("least").value && words.every((word) => incident.words.includes(word)))
    .sort((a, b) => (worstFirst && urgency(b) - urgency(a)) || b.time - a.time);
  byId("list").replaceChildren(html("div", {}, listed.map((incident) => incident.row)));
  redrawTimeline();
  show(listed.includes(chosen) ? chosen : listed[0]);
}

function followAddress() {
  const named = incidents.find((incident) => location.hash === `#${encodeURIComponent(incident.id)}`);
  if (named) choose(named);
}

function step(event) {
  const by = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  const inList = event.key.length === 1 || event.target.closest("#list");
  if (!by || !inList || event.ctrlKey || event.metaKey || event.target.closest("#filters")) return;
  event.preventDefault();
  const next = listed[listed.indexOf(chosen) + by];
  if (next) {
    choose(next);
    next.row.focus();
  }
}

const calling = incidents.filter((incident) => urgency(incident) >= 47).length;
const robots = Object.values(summary.robots);
const blind = robots.filter((spans) => spans.at(-1)?.[2] === "blind").length;
if (summary.start === null) byId("overview").remove();
else byId("period").append(`${utc(summary.start * 1000)} to ${utc(summary.end * 1000)} UTC`);
fill(byId("totals"), {}, [
  html("b", {}, `${count(calling, "incident")} for an analyst`),
  incidents.length > calling && ` · ${(incidents.length - calling).toLocaleString("en")} low or suppressed`,
  ` · ${count(robots.length, "robot")}`,
  blind > 0 && html("b", {}, `, ${blind} blind at the end`),
]);
for (const incident of incidents) incident.row = row(incident);
filter();
followAddress();
byId("filters").addEventListener("input", filter);
addEventListener("resize", redrawTimeline);
addEventListener("hashchange", followAddress);
addEventListener("keydown", step);
