"""One router per resource. Request and response models are defined beside the services that use them."""
