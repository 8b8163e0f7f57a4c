const MODALITIES = { lidar: "LiDAR", motion: "Motion", network: "Network" };

const timeOf = (event) => Date.parse(event["@timestamp"]);

// An incident is shown as its latest alert. The closing event has no scene, only the evidence at its peak.
function toIncident(events, index) {
  const isClosing = (event) => event.corrobot.incident?.phase === "closed";
  const alert = events.findLast((event) => !isClosing(event)) ?? events[0];
  const closing = events.find(isClosing);
  const accusing = alert.source ? alert : (events.findLast((event) => event.source) ?? alert);
  const id = alert.corrobot.incident?.id ?? alert.event?.id ?? String(index);
  const robot = alert.host?.name ?? "Corrobot itself";
  const { node, topic } = accusing.corrobot.suspect ?? {};
  const words = [id, robot, alert.host?.geo?.name, alert.message, alert.event?.reason, alert.corrobot.pattern];
  const mac = accusing.source?.mac;
  words.push(node, topic, accusing.source?.address, mac, mac?.replaceAll("-", ":"));
  return {
    id,
    events,
    alert,
    accusing,
    closing,
    robot,
    time: timeOf(events[0]),
    start: Date.parse(events[0].event?.start ?? events[0]["@timestamp"]),
    end: timeOf(events.at(-1)),
    severity: alert.event?.severity ?? 0,
    suppressed: alert.corrobot.suppressed,
    words: words.join(" ").toLowerCase(),
  };
}

const kindOf = (incident) => (incident.suppressed ? "suppressed" : severityName(incident.severity));

const chip = (kind) => html("span", { class: `chip ${kind}` }, kind);

const code = (value) => value && html("code", {}, value);

function facts(title, rows) {
  const given = rows.filter(([, value]) => value);
  const list = given.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return given.length ? html("section", {}, html("h3", {}, title), html("dl", {}, list)) : null;
}

function suspectFacts({ source, destination, network, zeek, corrobot: { suspect = {} } }) {
  const borrowed = suspect.borrowed_address;
  return (
    facts("Suspect", [
      ["Address", !borrowed && code(source?.address)],
      ["MAC", code(source?.mac)],
      ["Poses as", borrowed && [code(source?.address), html("em", {}, " (the victim)")]],
      ["Program", code(suspect.node)],
      ["Topic", code(suspect.topic)],
      ["Sent to", code(destination?.address)],
      ["Zeek uid", code(zeek?.session_id)],
      ["Community ID", code(network?.community_id)],
    ]) ?? facts("Suspect", [["Host", "The network points at none."]])
  );
}

function evidenceFacts({ share = {}, evidence = [] }) {
  if (!evidence.length) return null;
  const shares = Object.keys(MODALITIES).filter((modality) => share[modality] >= 0.005);
  const bar = shares.map((modality) => {
    const part = html("i", { class: modality });
    part.style.flexGrow = share[modality];
    return part;
  });
  const cue = ({ text, modality, topic }) =>
    html("li", {}, html("i", { class: modality in MODALITIES ? modality : "" }), html("span", {}, text, " ", code(topic)));
  return html(
    "section",
    { class: "evidence" },
    html("h3", {}, "Evidence"),
    html("div", { class: "shares" }, bar),
    legend(...shares.map((modality) => [modality, `${MODALITIES[modality]} ${Math.round(share[modality] * 100)}%`])),
    html("ul", {}, evidence.map(cue)),
  );
}

function techniqueText(technique) {
  const sub = technique?.subtechnique;
  return technique && `${(sub ?? technique).id ?? ""} ${[technique.name, sub?.name].filter(Boolean).join(": ")}`;
}

function otherFacts({ id, alert: { corrobot: own, threat, event = {} } }) {
  const place = own.position;
  const origin = place?.frame?.endsWith("odom") ? "from where it started" : `on ${place?.frame ?? "its map"}`;
  return facts("Details", [
    ["Likely pattern", own.pattern?.replaceAll("_", " ")],
    ["ATT&CK for ICS", techniqueText(threat?.technique)],
    ["Place", known(place?.x) && `x ${place.x} m, y ${place.y} m, ${origin}`],
    ["Scanner", code(own.sensor)],
    ["Incident", code(id)],
    ["Model", code(own.model?.id)],
    ["Dashboard", /^https?:\/\//.test(event.url) && html("a", { href: event.url }, "Open in Kibana")],
  ]);
}

function course({ events, closing }) {
  const step = (event) => {
    const phase = event.corrobot.incident?.phase ?? "raised";
    const text = event === closing ? "Closed: it went quiet, which does not clear it." : `${event.message}.`;
    const kind = severityName(event.event?.severity);
    return [utc(timeOf(event)).slice(11), event === closing ? text : [chip(kind), ` ${phase}: ${text}`]];
  };
  return facts("Course", events.map(step));
}

function incidentView(incident) {
  const { alert, closing } = incident;
  const own = alert.corrobot;
  const peak = (closing?.corrobot.evidence ? closing : alert).corrobot;
  const context = [
    alert.host?.geo?.name,
    `${utc(incident.time)} UTC`,
    own.incident && (closing ? `closed ${duration(incident.end - incident.start)} after it began` : "not closed"),
    own.moving === undefined ? "" : own.moving ? "robot was moving" : "robot stood still",
  ];
  return [
    html("h2", {}, chip(kindOf(incident)), " ", alert.message),
    html("p", { class: "context" }, html("b", {}, incident.robot), context.map((part) => part && ` · ${part}`)),
    html("p", { class: "reason" }, alert.event?.reason),
    incident.suppressed && html("p", { class: "action" }, html("b", {}, "Called nobody. "), incident.suppressed),
    !incident.suppressed && own.first_action &&
      html("p", { class: "action" }, html("b", {}, "Do first. "), own.first_action, own.contact && [" ", html("b", {}, "Contact: "), own.contact]),
    own.incident && html("div", { class: "findings" }, scanPicture(own.scene ?? {}), evidenceFacts(peak), suspectFacts(incident.accusing)),
    linePictures(own.scene ?? {}, (incident.start - timeOf(alert)) / 1000),
    html("div", { class: "facts" }, course(incident), otherFacts(incident)),
  ].filter(Boolean);
}
