// Draws each canvas[data-measure] from the figures on the [data-spending] around it.

let charts = [];

function draw(canvas) {
  const { days, levels } = JSON.parse(canvas.closest("[data-spending]").dataset.spending);
  const style = getComputedStyle(canvas);
  const isCost = canvas.dataset.measure === "cost";
  const format = isCost ? { style: "currency", currency: "USD", maximumFractionDigits: 4 } : {};
  const ticks = { color: style.color, maxRotation: 0, maxTicksLimit: 6 };
  return new Chart(canvas, {
    type: "bar",
    data: {
      labels: days.map((day) => day.slice(5)),
      datasets: levels.map(({ level, price, calls }) => ({
        label: level,
        data: calls.map((count) => (isCost ? count * price : count)),
        backgroundColor: style.getPropertyValue(`--level-${level}`),
        maxBarThickness: 40,
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      locale: document.documentElement.lang,
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { display: false } },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks },
        y: {
          stacked: true,
          grid: { color: "#8882" },
          ticks: { ...ticks, format, precision: isCost ? undefined : 0 },
        },
      },
    },
  });
}

function redraw() {
  charts.forEach((chart) => chart.destroy());
  charts = [...document.querySelectorAll("canvas[data-measure]")].map(draw);
}

redraw();
document.addEventListener("htmx:afterSwap", redraw);
document.addEventListener("themechange", redraw);
