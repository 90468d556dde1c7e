"""`make run`: Envoy, the processor and a toy backend on one machine. Nothing else imports this."""
