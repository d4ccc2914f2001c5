// The live map.
(() => {
  "use strict";
  const layers = JSON.parse(document.getElementById("layers").textContent);
  const element = (name, parent, words = "", className = "") =>
    parent.appendChild(Object.assign(document.createElement(name), { textContent: words, className }));
  const corners = ([west, south, east, north]) => L.latLngBounds([south, west], [north, east]);
  const overlay = (picture, className) =>
    L.imageOverlay(picture.uri, corners(picture.bounds), { className });
  // Leaflet reads a layer's name as HTML.
  const asText = (words) => element("span", document.createElement("div"), words).outerHTML;

  document.body.classList.add("scripted");
  // The study's own metres are the map's coordinates, so nothing is reprojected.
  const whole = corners(layers.bounds);
  const map = L.map("map", {
    crs: L.CRS.Simple, minZoom: -20, maxZoom: Math.log2(32 / layers.cell), zoomSnap: 0,
    maxBounds: whole.pad(1), scrollWheelZoom: false, attributionControl: false,
  });
  // The study lies to the left of the switches and the legend.
  map.fitBounds(whole, { paddingTopLeft: [6, 6], paddingBottomRight: [map.getSize().x > 700 ? 244 : 6, 6] });
  map.setMinZoom(map.getZoom() - 1);
  // The wheel scrolls the page until the reader has turned to the map.
  map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
  L.control.scale({ imperial: false, maxWidth: 160 }).addTo(map);
  overlay(layers.relief, "relief").addTo(map);

  const legend = L.control({ position: "bottomright" });
  legend.onAdd = () => L.DomUtil.create("div", "legend");
  legend.addTo(map);
  const explain = ({ title, legend: classes }) => {
    const box = legend.getContainer();
    box.replaceChildren();
    element("strong", box, title);
    for (const [colour, label] of classes) {
      const row = element("div", box);
      element("span", row, "", "swatch").style.background = colour;
      element("bdi", row, label);
    }
  };

  const switches = L.control.layers({}, {}, { collapsed: false }).addTo(map);
  for (const picture of layers.pictures) {
    picture.layer = overlay(picture, "picture").on("add", () => explain(picture));
    switches.addBaseLayer(picture.layer, asText(picture.title));
  }
  switches.addBaseLayer(L.layerGroup().on("add", () => explain({ title: "Shaded relief", legend: [] })), "Relief only");
  layers.pictures[0].layer.addTo(map);

  map.createPane("marks").style.zIndex = 450;
  for (const mark of layers.marks) {
    const [west, south, east, north] = layers.bounds;
    const svg = L.SVG.create("svg");
    svg.setAttribute("viewBox", `0 0 ${(east - west) / layers.cell} ${(north - south) / layers.cell}`);
    const paths = mark.shapes.map((xy) => {
      const points = xy.flatMap((x, index) => (index % 2 ? [] : `${x} ${xy[index + 1]}`));
      return mark.dots ? points.map((point) => `M${point}h0`).join("") : `M${points.join(" ")}z`;
    });
    for (const [colour] of mark.strokes) {
      const group = svg.appendChild(L.SVG.create("g"));
      Object.assign(group.style, { stroke: colour, fill: "none", strokeLinecap: "round", strokeLinejoin: "round" });
      paths.forEach((d, index) => {
        const path = group.appendChild(L.SVG.create("path"));
        path.setAttribute("d", d);
        path.appendChild(L.SVG.create("title")).textContent = mark.hints[index];
      });
    }
    const resize = () => {
      const grown = Math.min(mark.pixels * 2 ** ((map.getZoom() - map.getMinZoom() - 1) / 2), mark.dots ? 7 : 2.5);
      const cells = grown / (layers.cell * 2 ** map.getZoom());
      mark.strokes.forEach(([, share], index) => svg.children[index].setAttribute("stroke-width", cells * share));
    };
    map.on("zoomend", resize);
    resize();
    const className = mark.dots ? "dots" : "outlines";
    const symbol = `<b style="color: ${mark.strokes[1][0]}">${mark.dots ? "•" : "◯"}</b>`;
    switches.addOverlay(L.svgOverlay(svg, whole, { pane: "marks", className }).addTo(map), `${asText(mark.title)} ${symbol}`);
  }

  const labelAt = async (picture, { lng, lat }) => {
    const [west, south, east, north] = picture.bounds;
    const image = Object.assign(new Image(), { src: picture.uri });
    await new Promise((loaded) => (image.onload = loaded));
    const pixel = new OffscreenCanvas(1, 1).getContext("2d");
    const column = Math.floor((image.width * (lng - west)) / (east - west));
    const row = Math.floor((image.height * (north - lat)) / (north - south));
    pixel.drawImage(image, -column, -row);
    const [red, green, blue, opaque] = pixel.getImageData(0, 0, 1, 1).data;
    const colour = "#" + ((red << 16) | (green << 8) | blue).toString(16).padStart(6, "0");
    return opaque ? picture.legend.find((entry) => entry[0] === colour)?.[1] : undefined;
  };
  map.on("click", async ({ latlng, originalEvent }) => {
    const box = document.createElement("div");
    element("strong", box, `E ${Math.round(latlng.lng)} m, N ${Math.round(latlng.lat)} m`);
    if (originalEvent.target.closest(".outlines")) element("div", box, originalEvent.target.textContent);
    for (const picture of layers.pictures) {
      const label = await labelAt(picture, latlng);
      if (label) element("div", box, `${picture.title}: ${label}`);
    }
    L.popup().setLatLng(latlng).setContent(box).openOn(map);
  });
})();
