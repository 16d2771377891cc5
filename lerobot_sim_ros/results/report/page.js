"use strict";
const byId = (id) => document.getElementById(id);
const details = JSON.parse(byId("details").textContent);
const panel = byId("panel"), command = byId("command"), watch = byId("watch");

// Fill the detail panel with the episode of this square, and open the panel.
function show(square) {
  const number = square.id.slice(1), [text, curve, outcome] = details[number], frame = byId("f" + number);
  byId("panel-title").textContent = square.getAttribute("aria-label");
  byId("panel-outcome").textContent = `Ended as ${outcome}. ${byId("outcome-" + outcome).textContent}`;
  byId("panel-text").textContent = text;
  const points = [...curve].map((digit, at) => `${(at * 100) / Math.max(1, curve.length - 1)},${36 - parseInt(digit, 36)}`);
  byId("panel-curve").setAttribute("points", points.join(" "));
  byId("panel-frame").replaceChildren(...(frame ? [Object.assign(new Image(), { src: frame.src, alt: frame.alt })] : []));
  const line = square.parentNode.dataset.command;
  command.value = `${line} --episodes=${square.value}`;
  byId("filming").hidden = byId("copy").hidden = !line;
  byId("no-filming").hidden = Boolean(line);
  const variables = [...line.matchAll(/"\$\{(\w+):\?/g)].map((match) => match[1]);
  byId("variables").textContent = variables.length ? `First set ${variables.join(" and ")}. Results store no paths or addresses.` : "";
  watch.hidden = !byId("v" + number);
  watch.href = "#v" + number;
  byId("copied").textContent = "";
  // Focus returns to this square when the panel closes. Safari does not focus a clicked button by itself.
  square.focus();
  panel.showModal();
}

// The arrow keys, Home and End move the focus between the episode squares.
document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".squares button") || event.altKey || event.metaKey) return;
  const row = event.target.parentNode, rows = [...row.closest("details").querySelectorAll(".squares")];
  const next = {
    ArrowLeft: event.target.previousElementSibling,
    ArrowRight: event.target.nextElementSibling,
    ArrowUp: rows[rows.indexOf(row) - 1]?.firstElementChild,
    ArrowDown: rows[rows.indexOf(row) + 1]?.firstElementChild,
    Home: row.firstElementChild,
    End: row.lastElementChild,
  }[event.key];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

command.addEventListener("focus", () => command.select());
byId("copy").addEventListener("click", async () => {
  command.select();
  await navigator.clipboard.writeText(command.value);
  byId("copied").textContent = "Copied.";
});
