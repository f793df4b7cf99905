const sideBySide = () => data.methods.map((method) => heatmap(data, method.heatmap, method));
const show = () => byId("heatmaps").replaceChildren(...(data.statements ? answerView(data, byId("method").selectedIndex) : sideBySide()));
follow(data.statements ? [byId("method")] : [], show);
