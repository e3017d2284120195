// Sorts and searches the tables, names a chart's marks on hover, and saves the charts.
// Data is only ever put on the page as text.
"use strict";

const PNG_SCALE = 4; // about 400 dots an inch
const words = new Intl.Collator("en", { numeric: true });

function made(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function enliven(figure) {
  const rows = JSON.parse(figure.dataset.rows);
  const heads = [...figure.querySelectorAll("th")];
  const [body, search, count, more] = ["tbody", "input", ".count", ".more"].map(
    (selector) => figure.querySelector(selector),
  );
  const atFirst = body.rows.length;
  let sorted = rows;
  let limit = atFirst;

  function show() {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const found = sorted.filter((row) => {
      const text = row.join("\t").toLowerCase();
      return wanted.every((word) => text.includes(word));
    });
    body.replaceChildren();
    for (const row of found.slice(0, limit)) {
      body.insertRow().append(...row.map((cell, i) => made("td", cell, heads[i].className)));
    }
    const [listed, all] = [body.rows, found].map((each) => each.length.toLocaleString("en"));
    count.textContent = `${listed} of ${all} ${search.value ? "matching " : ""}rows`;
    more.hidden = found.length <= limit;
  }

  heads.forEach((head, i) => {
    const number = (row) => parseFloat(row[i].replaceAll(",", ""));
    const order = head.className
      ? (a, b) => number(a) - number(b)
      : (a, b) => words.compare(a[i], b[i]);
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      heads.forEach((each) => each.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      // Empty cells come last, either way.
      sorted = [...rows].sort((a, b) => !a[i] - !b[i] || sign * order(a, b));
      show();
    });
  });
  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    limit = Math.max(4 * limit, 50);
    show();
  });
  figure.querySelector(".tools").hidden = rows.length <= Math.min(atFirst, 10);
  show();
}

function nameOnHover(chart) {
  const tip = document.getElementById("tip");
  // A title would bring up the browser's own, slower, tip as well.
  for (const title of chart.querySelectorAll("title")) {
    title.parentNode.dataset.name = title.textContent;
    title.remove();
  }
  chart.addEventListener("pointerover", ({ target, clientX, clientY }) => {
    const { name, set } = target.dataset;
    chart.querySelectorAll(".lit").forEach((mark) => mark.classList.remove("lit"));
    tip.hidden = !name;
    if (!name) return;
    const marks = set ? chart.querySelectorAll(`[data-set="${set}"]`) : [target];
    marks.forEach((mark) => mark.classList.add("lit"));
    tip.textContent = name;
    tip.style.left = `${Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight)}px`;
  });
  chart.addEventListener("pointerleave", () => (tip.hidden = true));
}

function save(blob, name) {
  Object.assign(made("a", ""), { href: URL.createObjectURL(blob), download: name }).click();
}

// A chart is saved from the page itself: a browser would show its file, not save it.
function offerToSave(figure) {
  const source = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const svg = new Blob([source], { type: "image/svg+xml" });
  const link = figure.querySelector("figcaption a");
  const name = link.getAttribute("href");
  link.addEventListener("click", (event) => {
    event.preventDefault();
    save(svg, name);
  });
  const button = made("button", "Download PNG", "link");
  link.after(" ", button);
  button.addEventListener("click", () => {
    const image = new Image();
    image.onload = () => {
      const [width, height] = [PNG_SCALE * image.width, PNG_SCALE * image.height];
      const canvas = Object.assign(document.createElement("canvas"), { width, height });
      canvas.getContext("2d").drawImage(image, 0, 0, width, height);
      canvas.toBlob((png) => save(png, name.replace(/svg$/, "png")));
    };
    image.src = URL.createObjectURL(svg);
  });
}

document.querySelectorAll("[data-rows]").forEach(enliven);
document.querySelectorAll(".chart").forEach(offerToSave);
document.querySelectorAll(".chart svg").forEach(nameOnHover);
