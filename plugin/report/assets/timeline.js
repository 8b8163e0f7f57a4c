const LANE = 24;
const NAMES_WIDTH = 150;
const STATES = ["healthy", "parked", "drifted", "degraded", "blind"];
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

// One lane a robot: its health as a band, and its incidents on top.
function drawTimeline(summary, incidents, choose) {
  const width = byId("lanes").clientWidth;
  const [start, end] = [summary.start * 1000, Math.max(summary.end, summary.start + 1) * 1000];
  const x = scale(start, end, NAMES_WIDTH, width - 36);
  const worst = new Map(Object.keys(summary.robots).map((robot) => [robot, 0]));
  for (const { robot, severity } of incidents) worst.set(robot, Math.max(worst.get(robot) ?? 0, severity));
  const robots = [...worst.keys()].sort((a, b) => worst.get(b) - worst.get(a) || a.localeCompare(b, "en", { numeric: true }));
  const top = new Map(robots.map((robot, i) => [robot, i * LANE]));
  const bar = (kind, robot, from, to, height, least, title) =>
    svg("rect", {
      class: kind, x: x(from), y: top.get(robot) + (LANE - height) / 2, width: Math.max(least, x(to) - x(from)), height, rx: 2,
    }, svg("title", {}, title));

  const names = robots.map((robot) =>
    svg("text", { class: "name", x: 0, y: top.get(robot) + 16 }, robot.length > 18 ? `${robot.slice(0, 17)}…` : robot),
  );
  const spans = Object.entries(summary.robots).flatMap(([robot, all]) =>
    all.filter(([, , state]) => STATES.includes(state)).map((span) => [robot, ...span]),
  );
  const bands = spans.map(([robot, from, to, state]) => bar(state, robot, from * 1000, to * 1000, 8, 1, state));
  const marks = incidents.toSorted((a, b) => a.severity - b.severity).map((incident) => {
    const title = `${utc(incident.time)} ${incident.alert.message}`;
    incident.mark = bar(`mark ${kindOf(incident)}`, incident.robot, incident.start, incident.end, 16, 6, title);
    incident.mark.addEventListener("click", () => choose(incident));
    return incident.mark;
  });

  const least = (end - start) / 1000 / Math.max(2, (width - NAMES_WIDTH) / 110);
  const step = TICK_SECONDS.find((seconds) => seconds >= least) ?? 86400 * roundStep(least / 86400);
  const ticks = multiples(start, end, step * 1000);
  const label = (time) => utc(time).slice(...(step >= 86400 ? [0, 10] : step >= 3600 ? [5, 16] : step >= 60 ? [11, 16] : [11]));
  const height = robots.length * LANE;
  const grid = ticks.map((time) => svg("path", { class: "grid", d: `M${x(time)} 0V${height}` }));
  byId("lanes").replaceChildren(svg("svg", { width, height }, grid, names, bands, marks));
  byId("axis").replaceChildren(
    svg("svg", { width, height: 18 }, ticks.map((time) => svg("text", { x: x(time), y: 13, "text-anchor": "middle" }, label(time)))),
  );
  const used = new Set([...incidents.map(kindOf), ...spans.map((span) => span[3])]);
  const kinds = ["critical", "high", "medium", "low", "suppressed", ...STATES].filter((kind) => used.has(kind));
  byId("key").replaceChildren(legend(...kinds.map((kind) => [kind, STATES.includes(kind) ? `robot ${kind}` : kind])));
}
