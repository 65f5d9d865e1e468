// Moving a chart's labels apart. Each takes the nearest free place, with a line back to its dot.

function spreadLabels(field) {
  const points = [...field.querySelectorAll(".point")].reverse(); // The first is drawn last, on top.
  const area = field.getBoundingClientRect();
  const taken = points.map((point) => point.getBoundingClientRect());
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const inside = (box) => box.left >= area.left && box.right <= area.right && box.top >= area.top - 16 && box.bottom <= area.bottom;
  points.forEach((point, i) => {
    const [line, label] = point.children;
    const [dot, width, height] = [taken[i], label.offsetWidth + 2, label.offsetHeight + 2];
    for (let step = 0; step < 12 * 20; step++) {
      const [angle, distance] = [((step - 1) * Math.PI) / 6, 8 + 8 * Math.floor(step / 12)];
      const [x, y] = [(distance + width / 2) * Math.cos(angle), (distance + height / 2) * Math.sin(angle)];
      const box = new DOMRect(dot.x + (dot.width - width) / 2 + x, dot.y + (dot.height - height) / 2 + y, width, height);
      if (!inside(box) || taken.some((other) => overlap(box, other))) continue;
      taken.push(box);
      label.style.transform = `translate(${x}px, ${y}px)`;
      Object.assign(line.style, { width: `${Math.hypot(x, y)}px`, rotate: `${Math.atan2(y, x)}rad` });
      break;
    }
  });
}
