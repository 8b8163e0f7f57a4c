"use strict";

// Every string from an event reaches the page through append() or setAttribute(), so it stays text.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);

const utc = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 19).replace("T", " ");

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const severityName = (severity) =>
  severity >= 99 ? "critical" : severity >= 73 ? "high" : severity >= 47 ? "medium" : "low";

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

// The smallest of 1, 2, 5, 10, 20 ... that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least * 0.999);
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(50, Math.floor(high / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(14)));
}

const legend = (...entries) =>
  html("p", { class: "legend" }, entries.map(([kind, label]) => html("span", {}, html("i", { class: kind }), label)));
