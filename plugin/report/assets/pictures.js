const known = (value) => typeof value === "number";

const pairs = (columns) => (columns?.x ?? []).map((x, i) => [x, columns.y?.[i]]).filter((p) => p.every(known));

const figure = (kind, title, picture, key) =>
  html("figure", { class: kind }, html("figcaption", {}, title), picture, key);

// Seen from above, with the scanner's forward direction up the page.
function scanPicture(scene) {
  const points = pairs(scene.points);
  const suspects = pairs(scene.suspect_points);
  if (!points.length && !suspects.length) return null;
  const range = (point) => Math.hypot(...point);
  const ranges = points.map(range).sort((a, b) => a - b);
  // A few far returns must not shrink the part that matters.
  const usual = Math.min(ranges[Math.floor(ranges.length * 0.8)] ?? 0, suspects.length ? 6 : Infinity);
  const reach = 1.15 * suspects.map(range).reduce((a, b) => Math.max(a, b), Math.max(usual, 2));
  const half = 170;
  const pixels = half / reach;
  const dot = (kind, r) => ([ahead, left]) => svg("circle", { class: kind, cx: -left * pixels, cy: -ahead * pixels, r });
  const rings = multiples(reach / 20, reach, roundStep(reach / 6)).map((metres) => [
    svg("circle", { class: "grid", r: metres * pixels }),
    svg("text", { x: 3, y: metres * pixels - 3 }, `${metres} m`),
  ]);
  const picture = svg(
    "svg",
    { viewBox: `${-half} ${-half} ${2 * half} ${2 * half}`, role: "img", "aria-label": "The scan from above" },
    rings,
    points.map(dot("seen", 1.8)),
    suspects.map(dot("doubted", 3)),
    svg("path", { class: "robot", d: "M0 -10 L7 8 L0 4 L-7 8 Z" }),
  );
  const key = [["robot", "robot"], ["seen", "surfaces"], ...(suspects.length ? [["doubted", "in doubt"]] : [])];
  return figure("scan", "Laser scan (LiDAR), from above", picture, legend(...key));
}

// Each of `series` is [class, label, values, factor]. `least` keeps noise from filling the picture.
function linePicture(title, times, series, least, began) {
  const drawn = series
    .map(([kind, label, values, factor = 1]) => [kind, label, (values ?? []).map((v) => (known(v) ? v * factor : null))])
    .filter(([, , values]) => values.some(known));
  if (!drawn.length || !times?.length || !times.every(known)) return null;
  const values = drawn.flatMap(([, , each]) => each.filter(known));
  const lowest = values.reduce((a, b) => Math.min(a, b), 0);
  const highest = values.reduce((a, b) => Math.max(a, b), lowest + least);
  const step = roundStep((highest - lowest) / 4);
  const [low, high] = [Math.floor(lowest / step) * step, Math.ceil(highest / step) * step];
  const first = Math.min(times[0], -1);
  const x = scale(first, 0, 34, 244);
  const y = scale(low, high, 108, 8);
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const line = ([kind, , each]) => {
    const samples = times.map((time, i) => (known(each[i]) ? [x(time), y(each[i])] : null));
    const d = samples.map((sample, i) => (sample ? `${samples[i - 1] ? "L" : "M"}${sample}` : "")).join("");
    return [
      svg("path", { class: `line ${kind}`, d }),
      samples.map((sample) => sample && svg("circle", { class: kind, cx: sample[0], cy: sample[1], r: 1.8 })),
    ];
  };
  const onset = x(Math.max(began, first));
  const picture = svg(
    "svg",
    { viewBox: "0 0 260 128", role: "img", "aria-label": title },
    began < 0 && svg("rect", { class: "trouble", x: onset, y: 8, width: x(0) - onset, height: 100 }),
    multiples(low, high, step).map((value) => [
      svg("path", { class: "grid", d: `M34 ${y(value)}H244` }),
      svg("text", { x: 29, y: y(value) + 3, "text-anchor": "end" }, short.format(value)),
    ]),
    multiples(first, 0, roundStep(-first / 4)).map((time) =>
      svg("text", { x: x(time), y: 123, "text-anchor": "middle" }, time ? `${time} s` : "alert"),
    ),
    drawn.map(line),
  );
  return figure("lines", title, picture, legend(...drawn, ...(began < 0 ? [["trouble", "incident"]] : [])));
}

// `began` is in seconds from the alert.
function linePictures(scene, began) {
  const { motion = {}, traffic = {} } = scene;
  const degrees = 180 / Math.PI;
  const charts = [
    linePicture("Speed, m/s", motion.time, [
      ["motion", "wheels", motion.wheel_speed],
      ["lidar", "LiDAR", motion.lidar_speed],
    ], 0.2, began),
    linePicture("Turning, °/s", motion.time, [
      ["motion", "wheels", motion.wheel_turn_rate, degrees],
      ["lidar", "LiDAR", motion.lidar_turn_rate, degrees],
    ], 10, began),
    linePicture("Network, messages a second", traffic.time, [["network", "rate", traffic.messages_per_second]], 5, began),
    linePicture("Network delay, ms over normal", traffic.time, [["network", "delay", traffic.delay, 1000]], 10, began),
  ].filter(Boolean);
  return charts.length ? html("div", { class: "pictures" }, charts) : null;
}
