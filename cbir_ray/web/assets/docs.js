// Starts the API's docs. By default Swagger UI would send the description to a validator online.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null });
