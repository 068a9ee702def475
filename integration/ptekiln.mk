# Model libraries for GNU Make:
#
#   PTEKILN_MODELS = kws
#   kws_FLAGS = model=kws.py target=ethos-u55-128
#   include $(shell ptekiln --make-fragment)
#
# For each name this gives $(NAME_LIBRARY) and $(NAME_HEADER), in $(PTEKILN_DIR), made with your CC and CFLAGS.

PTEKILN ?= ptekiln
PTEKILN_DIR ?= build/ptekiln

ptekiln_goal := $(.DEFAULT_GOAL)
ptekiln_quote = '$(subst ','\'',$(1))'
ptekiln_command = $(PTEKILN) -s build_dir=$(call ptekiln_quote,$(PTEKILN_DIR)/build) cc=$(call ptekiln_quote,$(CC)) \
  cflags=$(call ptekiln_quote,$(CFLAGS) $(CPPFLAGS) $(TARGET_ARCH)) $($(1)_FLAGS) \
  library=$(1) output=$(call ptekiln_quote,$(PTEKILN_DIR))

# Dates cannot tell whether a model has changed, so ptekiln decides on every build. A file that comes out the same keeps
# its date, at which Make looks again after the empty recipe.
define ptekiln_model
$(1)_LIBRARY := $$(PTEKILN_DIR)/lib$(1).a
$(1)_HEADER := $$(PTEKILN_DIR)/$(1).h
$(1)_UPDATE := $$(PTEKILN_DIR)/$(1).update
$$($(1)_LIBRARY) $$($(1)_HEADER) $$($(1)_UPDATE): ptekiln_check_$(1) ;
.PHONY: ptekiln_check_$(1)
ptekiln_check_$(1):
	@$$(call ptekiln_command,$(1))
endef

$(foreach name,$(PTEKILN_MODELS),$(eval $(call ptekiln_model,$(name))))

.DEFAULT_GOAL := $(ptekiln_goal)
