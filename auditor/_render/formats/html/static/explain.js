byId("heatmaps").append(...data.methods.map((method) => heatmap(data, method.heatmap, method)));
